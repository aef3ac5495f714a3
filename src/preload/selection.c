#include "preload/selection.h"

#include "preload/report.h"

enum {
    SELECTOR_BITS = 7,
    SELECTOR_PROBES = 8,
    LEVELS_PER_BIT = 8, /* so a place must come up that many times in a row before its odds are halved */
    TOP_LEVEL = MOST_WEIGHT_BITS * LEVELS_PER_BIT,
    /* For blocks that make the heap grow. That ends with the memory, and they may be hot for the rest of the
       run. */
    TOP_GROWING_LEVEL = 4 * LEVELS_PER_BIT,
    GROWING_WITHIN = 64,
    BLOCKS_PER_LINK = 2, /* what a new link costs */
};

/* How long a thread can save its allowance, and be in debt. The second lets every place be busy at once. */
#define LONGEST_SAVING (100 * MILLISECOND)
#define LONGEST_DEBT SECOND

static struct block_selector selectors[1 << SELECTOR_BITS];

/* By thread pointer, which libc reuses: a row of brief threads then has one allowance. */
struct block_selector *selector_for_thread(void)
{
    uintptr_t thread = (uintptr_t)__builtin_thread_pointer();
    size_t first = thread * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SELECTOR_BITS);
    for (size_t i = 0; i < SELECTOR_PROBES; i++) {
        struct block_selector *selector = &selectors[(first + i) % COUNT_OF(selectors)];
        uintptr_t owner = 0;
        if (atomic_compare_exchange_strong(&selector->owner, &owner, thread) || owner == thread)
            return selector;
    }
    return &selectors[first];
}

unsigned selection_weight_bits(const struct allocating_place *place)
{
    return place->level / LEVELS_PER_BIT;
}

/* Data that stays is what programs wait for, so a heap may grow some way before that counts. */
static uint64_t debt_after_block(struct block_selector *selector, uint64_t now, unsigned new_links)
{
    bool grows = ++selector->live > selector->most_live;
    selector->most_live = MAX(selector->most_live, selector->live);
    selector->since_growth = grows ? 0 : MIN(selector->since_growth + 1, GROWING_WITHIN);
    unsigned blocks = !(grows && selector->live <= channel->growth_allowance) + new_links * BLOCKS_PER_LINK;
    uint64_t until =
        MAX(selector->paid_until, now - LONGEST_SAVING) + blocks * (uint64_t)channel->block_interval;
    selector->paid_until = until = MIN(until, now + LONGEST_DEBT);
    return MAX(until, now) - now;
}

/* A place that is followed again in less time than the thread is in debt gets longer odds. So the debt
 * settles where all busy places together use up the allowance, and rare ones keep every block. */
void selection_follow(struct allocating_place *place, uint64_t now, unsigned new_links, bool blocks_stay)
{
    struct block_selector *selector = self.selector;
    uint64_t debt = debt_after_block(selector, now, new_links);
    uint32_t microseconds = (uint32_t)(now / 1000);
    uint64_t gap = (uint64_t)(microseconds - place->last_followed) * 1000;
    place->last_followed = microseconds;
    bool growing = blocks_stay && selector->since_growth < GROWING_WITHIN;
    bool rises = gap < debt && !(growing && place->level > TOP_GROWING_LEVEL);
    int step = gap < debt / 16 && place->level >= LEVELS_PER_BIT ? 2 : 1;
    int level = place->level + (rises ? step : gap > debt + LONGEST_SAVING ? -LEVELS_PER_BIT : -1);
    place->level = (uint8_t)MAX(0, MIN(level, TOP_LEVEL));
    if (place->level < LEVELS_PER_BIT)
        return;
    selector->random = selector->random * UINT64_C(6364136223846793005) + (now | 1);
    uint64_t choices = (UINT64_C(2) << selection_weight_bits(place)) - 1;
    place->skips_left = (uint16_t)((selector->random >> 32) * choices >> 32);
}
