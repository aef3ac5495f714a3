#include "process/malloc_chunk.h"

enum {
    HEADER = 8, /* the chunk's size, with flags in the low bits */
    ALIGNMENT = 16,
    SMALLEST_CHUNK = 32,
    PREVIOUS_IN_USE = 1,
    MAPPED = 2, /* the block has a mapping of its own */
    FLAGS = 7,
    NEVER_SET = MAPPED | ALIGNMENT / 2, /* within an arena */
    SIZE_BITS = 40,
    SMALLEST_PAGE = 4096,
    BYTES_BEFORE = 2048,
    WINDOW = BYTES_BEFORE + 1024,
    HEADERS_TO_TRUST = 3,
};

uint64_t chunk_size_for(uint64_t size)
{
    return MAX(roundup(size + HEADER, (uint64_t)ALIGNMENT), SMALLEST_CHUNK) - HEADER;
}

uint64_t malloc_block_size(const struct process *process, uint64_t address)
{
    struct {
        uint64_t previous_size, size;
    } header, next;
    uint64_t chunk = address - sizeof header;
    if (address % ALIGNMENT || !process_read(process, chunk, &header, sizeof header))
        return 0;
    uint64_t size = header.size & ~(uint64_t)FLAGS;
    if (size < SMALLEST_CHUNK || size % ALIGNMENT || size >> SIZE_BITS)
        return 0;
    if (header.size & MAPPED)
        return (chunk - header.previous_size) % SMALLEST_PAGE || (chunk + size) % SMALLEST_PAGE
                   ? 0
                   : size - sizeof header;
    bool in_use = process_read(process, chunk + size, &next, sizeof next) && next.size & PREVIOUS_IN_USE &&
                  next.size > FLAGS && !(next.size & NEVER_SET) && !(next.size >> SIZE_BITS);
    return in_use ? size - HEADER : 0;
}

/* How many headers lead from offset `at` out of the window, or 0. `chunk` is the one at BYTES_BEFORE. */
static size_t follow_headers(const uint64_t *window, size_t at, struct malloc_chunk *chunk)
{
    size_t headers = 0;
    uint64_t size;
    for (; at < WINDOW; at += MIN(size, WINDOW), headers++) {
        uint64_t header = window[at / sizeof *window];
        size = header / ALIGNMENT * ALIGNMENT;
        if (header & NEVER_SET || size < SMALLEST_CHUNK || size > UINT32_MAX)
            return 0;
        if (at <= BYTES_BEFORE)
            *chunk = (struct malloc_chunk){at + HEADER, size - HEADER};
    }
    return headers;
}

/* Data can look like a header. But a walk from there fails, joins the true one, or passes over some of it. */
bool chunk_around(const struct process *process, uint64_t address, struct malloc_chunk *chunk)
{
    uint64_t window[WINDOW / sizeof(uint64_t)],
        first = address / ALIGNMENT * ALIGNMENT - HEADER - BYTES_BEFORE;
    if (!process_read(process, first, window, sizeof window))
        return false;
    size_t most = 0;
    for (size_t at = 0; at < BYTES_BEFORE; at += ALIGNMENT) {
        struct malloc_chunk found = {0};
        size_t headers = follow_headers(window, at, &found);
        if (headers > most) {
            most = headers;
            *chunk = (struct malloc_chunk){first + found.start, found.usable_size};
        }
    }
    return most >= HEADERS_TO_TRUST && address - chunk->start < chunk->usable_size;
}
