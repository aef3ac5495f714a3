#include "base/arena.h"

#include <stddef.h>
#include <stdio.h>

enum { FIRST_BLOCK = 2048, LARGEST_BLOCK = 1 << 20 };

struct arena_block {
    struct arena_block *older;
    max_align_t space[];
};

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2)
        return NULL;
    size = roundup(size, _Alignof(max_align_t));
    if (!arena->newest || size > arena->size - arena->used) {
        size_t block_size = MAX(size, MIN(MAX(arena->size * 2, FIRST_BLOCK), LARGEST_BLOCK));
        struct arena_block *block = calloc(1, sizeof *block + block_size);
        if (!block)
            return NULL;
        block->older = arena->newest;
        *arena = (struct arena){.newest = block, .size = block_size};
    }
    arena->used += size;
    return (char *)arena->newest->space + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_array(arena, 1, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_NEW(format);
    return text ? arena_string(arena, text) : NULL;
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->newest, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (struct arena){0};
}
