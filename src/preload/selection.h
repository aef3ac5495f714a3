/* Chooses the small blocks that are followed. All are, until that costs a thread more than the recorder
 * allows. Then the places that allocate most often have only one block in 2, 4, ... followed, at random.
 *
 * A place is told by its return address, stack pointer and size, which takes no unwinding. Two sites that are
 * taken for one share their odds, never their names. */
#ifndef PRELOAD_SELECTION_H
#define PRELOAD_SELECTION_H

#include "preload/channel.h"
#include "preload/state.h"

/* A call's sizes lie side by side, from a position that its hash gives. */
enum { CALL_BITS = 12, SIZE_STEP = 8, PLACES = (1 << CALL_BITS) + LARGEST_SKIPPED_BLOCK / SIZE_STEP };

struct allocating_place {
    uint8_t level;          /* see LEVELS_PER_BIT */
    uint32_t last_followed; /* in microseconds */
    uintptr_t last_block;
};

/* One for each thread, as far as they go round. Threads that share one need no lock. */
struct block_selector {
    uint16_t skips_left[PLACES]; /* apart from the rest, since every call touches it */
    struct allocating_place places[PLACES];
    _Atomic uintptr_t owner;
    uint64_t paid_until; /* the time by which the allowance will have covered the blocks followed so far */
    uint64_t random;
    int64_t live, most_live;
    uint32_t since_growth; /* blocks followed since `most_live` rose */
};

struct block_selector *selector_for_thread(void);

INLINE size_t place_of(size_t size, uintptr_t return_address, uintptr_t sp)
{
    return ((return_address ^ sp << 16) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CALL_BITS)) +
           size / SIZE_STEP;
}

/* Whether the allocation about to be made goes unreported. */
INLINE bool is_skipped(size_t size, uintptr_t return_address, uintptr_t sp)
{
    if (size > LARGEST_SKIPPED_BLOCK || self.mode != MODE_TRACKING)
        return false;
    uint16_t *skips_left = &self.selector->skips_left[place_of(size, return_address, sp)], left = *skips_left;
    if (UNLIKELY(!left))
        return false;
    *skips_left = left - 1;
    return true;
}

/* The same for the caller of the function in which this stands. */
#define IS_SKIPPED(size)                                                                                     \
    LIKELY(is_skipped(size, (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()))

/* The block that the place has followed now stands for 2 to the power of this. */
unsigned selection_weight_bits(const struct allocating_place *place);
/* Accounts for that block, and for the `new_links` in its chain, and decides how many to skip next. */
void selection_follow(struct allocating_place *place, const struct report *block, unsigned new_links);

INLINE void selection_count_free(void)
{
    if (self.selector)
        self.selector->live--;
}

#endif
