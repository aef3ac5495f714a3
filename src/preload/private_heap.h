/* Memory for what libc allocates because the tracker is there. Taking it from the program's heap would move
 * the program's blocks. */
#ifndef PRELOAD_PRIVATE_HEAP_H
#define PRELOAD_PRIVATE_HEAP_H

#include "preload/preload.h"

enum { PRIVATE_BLOCKS = 2048 };

extern struct private_block {
    _Alignas(64) char bytes[2040];
    void *stand_in; /* NULL, or the block of the program's heap that libc would have had without us */
} private_heap[PRIVATE_BLOCKS] HIDDEN;

INLINE bool is_private(const void *block)
{
    return (uintptr_t)block - (uintptr_t)private_heap < sizeof private_heap;
}

/* Zeroed. NULL if there is no room. */
struct private_block *private_allocate(size_t size);
/* Returns the stand-in. */
void *private_free(struct private_block *block);

#endif
