/* The heap blocks of one process image, by address. */
#ifndef PROCESS_HEAP_H
#define PROCESS_HEAP_H

#include "process/holdings.h"

struct heap_block {
    uint64_t address, size;
    uint32_t chain;   /* below 2^22 */
    uint32_t skipped; /* as in the event; below 2^10 */
};

struct heap;

/* Both return NULL when out of memory. A copy is cheap until one side changes, since most forks exec. */
struct heap *heap_new(void);
struct heap *heap_copy(struct heap *heap);
void heap_free(struct heap *heap);

/* These return false when out of memory. The top byte of an address is ignored; sizes stop at 1 TiB.
 *
 * A free can escape the tracker, so a new block ends those that start within it, and cuts short one that
 * starts before it. */
bool heap_add(struct heap *heap, struct heap_block block);
/* `removed` is empty if no block starts there. */
bool heap_remove(struct heap *heap, uint64_t address, struct heap_block *removed);
/* What lies on either side of the range stays. */
bool heap_clear_range(struct heap *heap, uint64_t address, uint64_t size);

/* What its blocks add up to. */
struct holdings *heap_holdings(struct heap *heap);

bool heap_find(struct heap *heap, uint64_t address, struct heap_block *block);
/* The latest blocks that stood for skipped ones too, whether or not they were freed since; empty ones at
 * first. */
enum { LATEST_BLOCKS = 32 };
const struct heap_block *heap_latest_skipping(const struct heap *heap);
/* The last such block that each chain freed in each arena, as far as there is room; empty ones at first. */
enum { FREED_BLOCKS = 64 };
const struct heap_block *heap_latest_freed(const struct heap *heap);
/* Up to `most` of the blocks nearest to the address on one side of it. Returns how many. */
size_t heap_neighbours(const struct heap *heap, uint64_t address, bool above, struct heap_block *blocks,
                       size_t most);

#endif
