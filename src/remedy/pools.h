/* Small blocks that are moved out of the program's heap: each site's lie side by side, with no headers. */
#ifndef REMEDY_POOLS_H
#define REMEDY_POOLS_H

#include "remedy/process.h"

extern _Atomic uintptr_t pools_start __attribute__((visibility("hidden")));
extern _Atomic size_t pools_size __attribute__((visibility("hidden")));

INLINE bool is_pooled(const void *block)
{
    size_t size = pools_size; /* which is set last */
    return (uintptr_t)block - pools_start < size;
}

/* NULL if the block is not small, or there is no room. `alignment` is a power of two. */
void *pool_allocate(const struct plan_site *site, size_t size, size_t alignment);
void pool_free(void *block);
size_t pooled_size(const void *block);

/* Around fork. */
void pools_lock(void);
void pools_unlock(void);

#endif
