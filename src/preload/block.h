/* Tells the recorder of heap blocks, where it does not know already. */
#ifndef PRELOAD_BLOCK_H
#define PRELOAD_BLOCK_H

#include "preload/chain.h"
#include "preload/maps.h"
#include "preload/report.h"
#include "preload/shadow.h"

void report_block(uintptr_t address, size_t size, uint32_t chain);
void report_free(uintptr_t address);

/* Set for good once a large block has started at an address with this hash. */
extern _Atomic bool large_marks[1 << 13] __attribute__((visibility("hidden")));

INLINE _Atomic bool *large_mark(uintptr_t address)
{
    return &large_marks[address / SHADOW_GRANULE % COUNT_OF(large_marks)];
}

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
    if (UNLIKELY(return_address - watched_loader.start < watched_loader.size))
        report_new_modules();
    if (LIKELY(block)) {
        uint32_t chain = chain_of(return_address, sp, fp);
        if (!shadow_matches((uintptr_t)block, size, chain))
            report_block((uintptr_t)block, size, chain);
    }
    self.mode = atomic_load_explicit(&resting_mode, memory_order_relaxed);
    return block;
}

/* Call before the allocator, which may hand the address to another thread at once. A small block is left to
 * be replaced by the next one there; its entry is fetched now, since that will be soon. */
INLINE void note_free(void *block)
{
    __builtin_prefetch(shadow_entry((uintptr_t)block));
    if (UNLIKELY(atomic_load_explicit(large_mark((uintptr_t)block), memory_order_relaxed)))
        report_free((uintptr_t)block);
}

#endif
