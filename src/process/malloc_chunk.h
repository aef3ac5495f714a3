/* Finds the bounds of a block in a running process, from the sizes that glibc's malloc keeps between
 * blocks. What is read is never stored. */
#ifndef PROCESS_MALLOC_CHUNK_H
#define PROCESS_MALLOC_CHUNK_H

#include "process/process.h"

struct malloc_chunk {
    uint64_t start; /* what malloc returned */
    uint64_t usable_size;
};

/* What malloc_usable_size gives for a new block of that size. */
uint64_t chunk_size_for(uint64_t size);
/* The usable size of the block that starts at `address`; 0 if none is in use there. */
uint64_t malloc_block_size(const struct process *process, uint64_t address);
/* As of now. False for a block above 1 KiB or so, and nearly always under another allocator. */
bool chunk_around(const struct process *process, uint64_t address, struct malloc_chunk *chunk);

#endif
