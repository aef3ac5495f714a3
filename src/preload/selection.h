/* Chooses the small blocks that are followed. All are, until that costs a thread more than the recorder
 * allows. Then the places that allocate most often have only one block in 2, 4, ... followed, at random.
 *
 * A place is told by its return address, stack pointer and size, which takes no unwinding. Two sites that are
 * taken for one share their odds, never their names. */
#ifndef PRELOAD_SELECTION_H
#define PRELOAD_SELECTION_H

#include "preload/state.h"
#include "preload/tracking.h"

enum { PLACE_BITS = 12 };

struct allocating_place {
    uint16_t skips_left;
    uint8_t level;          /* see LEVELS_PER_BIT */
    uint32_t last_followed; /* in microseconds */
    const void *last_block;
};

/* One for each thread, as far as they go round. Threads that share one need no lock. */
struct block_selector {
    struct allocating_place places[1 << PLACE_BITS];
    _Atomic uintptr_t owner;
    uint64_t paid_until; /* the time by which the allowance will have covered the blocks followed so far */
    uint64_t random;
    int64_t live, most_live;
    uint32_t since_growth; /* blocks followed since `most_live` rose */
};

struct block_selector *selector_for_thread(void);

INLINE struct allocating_place *place_of(size_t size, uintptr_t return_address, uintptr_t sp)
{
    uint64_t mixed = (return_address ^ sp << 16) + (size / 8 << 40);
    return &self.selector->places[mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PLACE_BITS)];
}

/* Whether the allocation about to be made goes unreported. */
INLINE bool is_skipped(size_t size, uintptr_t return_address, uintptr_t sp)
{
    if (size > LARGEST_SKIPPED_BLOCK || self.mode != MODE_TRACKING)
        return false;
    struct allocating_place *place = place_of(size, return_address, sp);
    uint16_t left = place->skips_left;
    if (UNLIKELY(!left))
        return false;
    place->skips_left = left - 1;
    return true;
}

/* The same for the caller of the function in which this stands. */
#define IS_SKIPPED(size)                                                                                     \
    LIKELY(is_skipped(size, (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa()))

/* The block that the place has followed now stands for 2 to the power of this. */
unsigned selection_weight_bits(const struct allocating_place *place);
/* Accounts for that block, and for the `new_links` in its chain, and decides how many to skip next.
 * `blocks_stay` if the one that it followed before is still allocated. */
void selection_follow(struct allocating_place *place, uint64_t now, unsigned new_links, bool blocks_stay);

INLINE void selection_count_free(void)
{
    if (self.selector)
        self.selector->live--;
}

#endif
