/* The heap blocks of one process image, by address. */
#ifndef PROCESS_HEAP_H
#define PROCESS_HEAP_H

#include <stdbool.h>
#include <stdint.h>

struct heap_block {
    uint64_t address, size;
    uint32_t chain;
};

struct heap;

/* Both return NULL when out of memory. A copy is cheap until one side changes, since most forks exec. */
struct heap *heap_new(void);
struct heap *heap_copy(struct heap *heap);
void heap_free(struct heap *heap);

/* These return false when out of memory. The top byte of an address is ignored; sizes stop at 1 TiB.
 *
 * The tracker does not report every free, so a new block ends those that start within it. One that starts
 * before it is cut short there: it may be live again, with a smaller size that was not reported. */
bool heap_add(struct heap *heap, struct heap_block block);
bool heap_remove(struct heap *heap, uint64_t address);
/* What lies on either side of the range stays. */
bool heap_clear_range(struct heap *heap, uint64_t address, uint64_t size);

bool heap_find(struct heap *heap, uint64_t address, struct heap_block *block);

#endif
