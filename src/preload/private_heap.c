#include "preload/private_heap.h"

struct private_block private_heap[PRIVATE_BLOCKS];
static _Atomic bool taken[PRIVATE_BLOCKS];

struct private_block *private_allocate(size_t size)
{
    for (size_t i = 0; size <= sizeof private_heap->bytes && i < PRIVATE_BLOCKS; i++) {
        if (!taken[i] && !atomic_exchange(&taken[i], true)) {
            private_heap[i].stand_in = NULL;
            return memset(&private_heap[i], 0, size);
        }
    }
    return NULL;
}

void *private_free(struct private_block *block)
{
    void *stand_in = block->stand_in;
    taken[block - private_heap] = false;
    return stand_in;
}
