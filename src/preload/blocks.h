/* Tells the recorder where followed blocks start and end. */
#ifndef PRELOAD_BLOCKS_H
#define PRELOAD_BLOCKS_H

#include "preload/report.h"
#include "preload/start_bits.h"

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
