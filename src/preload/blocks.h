/* Tells the recorder where followed blocks start and end. */
#ifndef PRELOAD_BLOCKS_H
#define PRELOAD_BLOCKS_H

#include "preload/report.h"

/* There is a bit for each word of memory, set where a followed block starts. The bits of a region are mapped
 * when it gets its first such block. */
enum { REGION_BITS = 28, REGIONS = 1 << (48 - REGION_BITS), BYTES_PER_BIT = 8 };

extern _Atomic uint64_t *_Atomic block_starts[REGIONS] HIDDEN;

/* NULL if no block has been followed in the region. */
INLINE _Atomic uint64_t *start_word(uintptr_t address)
{
    _Atomic uint64_t *words =
        atomic_load_explicit(&block_starts[(address >> REGION_BITS) % REGIONS], memory_order_relaxed);
    return words ? words + address % (1 << REGION_BITS) / BYTES_PER_BIT / 64 : NULL;
}

INLINE uint64_t start_bit(uintptr_t address)
{
    return UINT64_C(1) << address / BYTES_PER_BIT % 64;
}

INLINE bool is_followed(const void *block)
{
    _Atomic uint64_t *word = start_word((uintptr_t)block);
    return word && atomic_load_explicit(word, memory_order_relaxed) & start_bit((uintptr_t)block);
}

/* Takes CALLER, after the allocator. `block` may be NULL, and is returned. Puts the thread in its resting
 * mode. */
void *follow_block(void *block, size_t size, uintptr_t return_address, uintptr_t sp, uintptr_t fp);

/* For a followed block. Call before the allocator, which may hand the address to another thread at once. */
struct draft begin_release(void *block);
/* `released` is false if the call failed, and the block lives on. */
void finish_release(const struct draft *draft, void *block, bool released);

INLINE void note_free(void *block)
{
    if (UNLIKELY(is_followed(block))) {
        struct draft draft = begin_release(block);
        finish_release(&draft, block, true);
    }
}

/* Takes CALLER, and gives a chain that the recorder knows; 0 if there is none. */
uint32_t reported_chain(uintptr_t return_address, uintptr_t sp, uintptr_t fp, unsigned *new_links);

#endif
