#include "preload/blocks.h"

#include "preload/kernel.h"
#include "preload/maps.h"
#include "preload/module.h"
#include "preload/selection.h"
#include "preload/thread.h"
#include "preload/thread_locals.h"

#include <sys/mman.h>

enum { BLOCKS_FOR_HUGE_PAGE = 1 << 15 };

_Atomic uint64_t *_Atomic block_starts[REGIONS];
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

static OUT_OF_LINE _Atomic uint64_t *add_region(uintptr_t address)
{
    size_t size = (1 << REGION_BITS) / BYTES_PER_BIT / 8 + HUGE_PAGE;
    long mapping = SYSTEM_CALL(mmap, NULL, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (mapping < 0)
        return NULL;
    SYSTEM_CALL(madvise, mapping, size, MADV_NOHUGEPAGE);
    _Atomic uint64_t *none = NULL;
    if (!atomic_compare_exchange_strong(&block_starts[(address >> REGION_BITS) % REGIONS], &none,
                                        (_Atomic uint64_t *)roundup((uintptr_t)mapping, HUGE_PAGE)))
        SYSTEM_CALL(munmap, mapping, size);
    return start_word(address);
}

/* Every free reads a bit, and in a large heap it would miss the TLB for that. */
static OUT_OF_LINE void use_huge_page(const _Atomic uint64_t *word)
{
    enum { COLLAPSE = 25 }; /* since Linux 6.1 */
    uintptr_t start = (uintptr_t)word / HUGE_PAGE * HUGE_PAGE;
    SYSTEM_CALL(madvise, start, HUGE_PAGE, MADV_HUGEPAGE);
    SYSTEM_CALL(madvise, start, HUGE_PAGE, COLLAPSE);
}

static void report_block(uintptr_t address, size_t size, uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    announce_if_forked();
    bool by_loader = is_loader_code(return_address);
    if (UNLIKELY(by_loader) && is_sampling())
        report_new_modules();
    _Atomic uint64_t *word = start_word(address) ?: add_region(address);
    if (UNLIKELY(!word))
        return;
    atomic_fetch_or_explicit(word, start_bit(address), memory_order_relaxed);
    unsigned new_links = 0;
    uint32_t chain = reported_chain(return_address, sp, fp, &new_links);
    struct allocating_place *place =
        size <= LARGEST_SKIPPED_BLOCK && !by_loader ? place_of(size, return_address, sp) : NULL;
    struct draft draft = report_begin(REPORT_ALLOCATE, address, size,
                                      chain | (place ? selection_weight_bits(place) : 0) << CHAIN_BITS);
    if (place && draft.slot) {
        selection_follow(place, draft.slot->report.time, new_links,
                         place->last_block != (void *)address && is_followed(place->last_block));
        place->last_block = (void *)address;
    } else {
        self.selector->live++;
    }
    report_finish(&draft, true);
    if (UNLIKELY(!self.selector->since_growth && self.selector->live % BLOCKS_FOR_HUGE_PAGE == 0 && place))
        use_huge_page(word);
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
    atomic_fetch_and_explicit(start_word(address), ~start_bit(address), memory_order_relaxed);
    return report_begin(REPORT_FREE, address, 0, 0);
}

void finish_release(const struct draft *draft, void *block, bool released)
{
    report_finish(draft, released);
    if (released)
        selection_count_free();
    else
        atomic_fetch_or(start_word((uintptr_t)block), start_bit((uintptr_t)block));
}
