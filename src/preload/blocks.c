#include "preload/blocks.h"

#include "preload/maps.h"
#include "preload/module.h"
#include "preload/selection.h"
#include "preload/thread.h"
#include "preload/thread_locals.h"

enum { BLOCKS_FOR_HUGE_PAGE = 1 << 15 };

static _Atomic bool link_is_reported[1 << CHAIN_BITS];

static OUT_OF_LINE bool report_links(uint32_t chain, unsigned *new_links)
{
    if (!chain || link_is_reported[chain])
        return true;
    uint32_t inner = chain_inner(chain);
    ++*new_links;
    if (!report_links(inner, new_links) || !report(REPORT_CALL, chain_return_address(chain), inner, chain))
        return false;
    link_is_reported[chain] = true;
    return true;
}

uint32_t reported_chain(uintptr_t return_address, uintptr_t sp, uintptr_t fp, unsigned *new_links)
{
    uint32_t chain = chain_of(return_address, sp, fp, &self.stack);
    if (UNLIKELY(!chain))
        report_limit(LIMIT_NEW_SITES);
    return LIKELY(link_is_reported[chain]) || report_links(chain, new_links) ? chain : 0;
}

static void report_block(uintptr_t address, size_t size, uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    announce_if_forked();
    bool by_loader = is_loader_code(return_address);
    if (UNLIKELY(by_loader) && is_sampling())
        report_new_modules();
    if (UNLIKELY(!set_start_bit(address)))
        return;
    unsigned new_links = 0;
    uint32_t chain = reported_chain(return_address, sp, fp, &new_links);
    struct allocating_place *place = size <= LARGEST_SKIPPED_BLOCK && !by_loader
                                         ? &self.selector->places[place_of(size, return_address, sp)]
                                         : NULL;
    struct draft draft = report_begin(REPORT_ALLOCATE, address, size,
                                      chain | (place ? selection_weight_bits(place) : 0) << CHAIN_BITS);
    if (place && draft.slot)
        selection_follow(place, &draft.slot->report, new_links);
    else
        self.selector->live++;
    report_finish(&draft, true);
    if (UNLIKELY(!self.selector->since_growth && self.selector->live % BLOCKS_FOR_HUGE_PAGE == 0 && place))
        use_huge_page_for_bit(address);
    if (UNLIKELY(by_loader))
        report_if_thread_local(address, size, chain);
}

void *follow_block(void *block, size_t size, uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    if (LIKELY(block && resting_mode == MODE_TRACKING))
        report_block((uintptr_t)block, size, return_address, sp, fp);
    self.mode = atomic_load_explicit(&resting_mode, memory_order_relaxed);
    return block;
}

struct draft begin_release(void *block)
{
    uintptr_t address = (uintptr_t)block;
    announce_if_forked();
    clear_start_bit(address);
    return report_begin(REPORT_FREE, address, 0, 0);
}

void finish_release(const struct draft *draft, void *block, bool released)
{
    report_finish(draft, released);
    if (released)
        selection_count_free();
    else
        set_start_bit((uintptr_t)block);
}
