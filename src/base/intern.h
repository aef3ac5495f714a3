/* Keeps one copy of each string or byte sequence, so that equal ones have equal pointers. A zeroed pool is
 * empty. All return NULL when out of memory. */
#ifndef BASE_INTERN_H
#define BASE_INTERN_H

#include "base/arena.h"
#include "base/table.h"

struct intern_pool {
    struct table by_hash;
    struct arena arena;
};

const void *intern_bytes(struct intern_pool *pool, const void *bytes, size_t size);
const char *intern(struct intern_pool *pool, const char *text);
const char *intern_format(struct intern_pool *pool, const char *format, ...) PRINTF_LIKE(2, 3);
void intern_pool_free(struct intern_pool *pool);

#endif
