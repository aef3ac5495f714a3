/* A bit for each granule of memory, set where a followed block starts. The bits of a region are mapped when
 * it gets its first such block. */
#ifndef PRELOAD_START_BITS_H
#define PRELOAD_START_BITS_H

#include "preload/preload.h"

enum { REGION_BITS = 25, REGIONS = 1 << (45 - REGION_BITS) }; /* these count granules */

extern _Atomic uint64_t *_Atomic block_starts[REGIONS] HIDDEN;
extern unsigned granule_bits HIDDEN;

/* Two blocks must never start in one granule, and larger ones take less cache. Call before any is followed.
 */
void choose_granule(void);

/* NULL if no block has been followed in the region. */
INLINE _Atomic uint64_t *start_word(uintptr_t address)
{
    uintptr_t granule = address >> granule_bits;
    _Atomic uint64_t *words =
        atomic_load_explicit(&block_starts[(granule >> REGION_BITS) % REGIONS], memory_order_relaxed);
    return words ? words + granule % (1 << REGION_BITS) / 64 : NULL;
}

INLINE uint64_t start_bit(uintptr_t address)
{
    return UINT64_C(1) << (address >> granule_bits) % 64;
}

INLINE bool is_followed(const void *block)
{
    _Atomic uint64_t *word = start_word((uintptr_t)block);
    return word && atomic_load_explicit(word, memory_order_relaxed) & start_bit((uintptr_t)block);
}

/* False if there is no memory for its region. */
bool set_start_bit(uintptr_t address);

INLINE void clear_start_bit(uintptr_t address)
{
    atomic_fetch_and_explicit(start_word(address), ~start_bit(address), memory_order_relaxed);
}

/* Every free reads a bit, and in a large heap it would miss the TLB for that. */
void use_huge_page_for_bit(uintptr_t address);

#endif
