/* Many small allocations that are released together. A zeroed arena is empty. All return NULL when out of
 * memory. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/util.h"

struct arena {
    struct arena_block *newest;
    size_t used, size;
};

/* Zeroed, and aligned for any type. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);
#define arena_new(arena, type) ((type *)arena_array(arena, 1, sizeof(type)))

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_free(struct arena *arena);

#endif
