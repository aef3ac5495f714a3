#include "preload/selection.h"

#include "preload/report.h"
#include "preload/start_bits.h"

enum {
    SELECTOR_BITS = 7,
    SELECTOR_PROBES = 8,
    LEVELS_PER_BIT = 8, /* so a place must come up that many times in a row before its odds are halved */
    TOP_LEVEL = MOST_WEIGHT_BITS * LEVELS_PER_BIT,
    /* Blocks that make the heap grow may be hot for the rest of the run, and their page faults cost more than
       following them. So one in 2^4 of those is followed, and one for each half a page. */
    MOST_GROWING_BITS = 4,
    GROWING_BYTES = 2048,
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

static int top_level(const struct allocating_place *place, const struct report *block)
{
    bool blocks_stay = place->last_block != block->address && is_followed((const void *)place->last_block);
    if (!blocks_stay || (self.selector->since_growth == GROWING_WITHIN && block->size <= GROWING_BYTES))
        return TOP_LEVEL;
    int bits = 0;
    while (bits < MOST_GROWING_BITS && block->size << (bits + 1) <= GROWING_BYTES)
        bits++;
    return bits * LEVELS_PER_BIT;
}

/* A large program has thousands of places, and if each took its time they would never pay off the debt. */
static int levels_to_rise(const struct allocating_place *place, uint64_t gap, uint64_t debt)
{
    if (place->level < LEVELS_PER_BIT)
        return 1;
    return debt > LONGEST_DEBT / 2 ? 4 : gap < debt / 16 ? 2 : 1;
}

/* A place that is followed again in less time than the thread is in debt gets longer odds. So the debt
 * settles where all busy places together use up the allowance, and rare ones keep every block. */
void selection_follow(struct allocating_place *place, const struct report *block, unsigned new_links)
{
    struct block_selector *selector = self.selector;
    uint64_t now = block->time, debt = debt_after_block(selector, now, new_links);
    uint32_t microseconds = (uint32_t)(now / 1000);
    uint64_t gap = (uint64_t)(microseconds - place->last_followed) * 1000;
    place->last_followed = microseconds;
    int change = gap < debt                    ? levels_to_rise(place, gap, debt)
                 : gap > debt + LONGEST_SAVING ? -LEVELS_PER_BIT
                                               : -1;
    int top = top_level(place, block);
    place->level = (uint8_t)MAX(0, MIN(place->level + change, top));
    place->last_block = block->address;
    if (place->level < LEVELS_PER_BIT)
        return;
    selector->random = selector->random * UINT64_C(6364136223846793005) + (now | 1);
    uint64_t choices = (UINT64_C(2) << selection_weight_bits(place)) - 1;
    selector->skips_left[place - selector->places] = (uint16_t)((selector->random >> 32) * choices >> 32);
}
