/* Tells the recorder of heap blocks, where it does not know already. */
#ifndef PRELOAD_BLOCK_H
#define PRELOAD_BLOCK_H

#include "preload/chain.h"
#include "preload/report.h"
#include "preload/shadow.h"

void report_block(uintptr_t address, size_t size, uint32_t chain);

/* Whether the allocation about to be made is to be reported. */
INLINE bool is_tracking(void)
{
    if (UNLIKELY(self.mode == MODE_NEW))
        meet_thread();
    return LIKELY(self.mode == MODE_TRACKING);
}

/* Call after the allocator. `block` may be NULL, and is returned. */
INLINE void *note_allocation(void *block, size_t size, uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    if (LIKELY(block)) {
        uint32_t chain = chain_of(return_address, sp, fp);
        if (!shadow_matches((uintptr_t)block, size, chain))
            report_block((uintptr_t)block, size, chain);
    }
    self.mode = atomic_load_explicit(&resting_mode, memory_order_relaxed);
    return block;
}

/* Call before the allocator, which may hand the address to another thread at once. */
INLINE void note_free(void *block)
{
    if (self.mode == MODE_TRACKING && block && !shadow_has((uintptr_t)block))
        report(REPORT_FREE, (uintptr_t)block, 0, 0);
}

#endif
