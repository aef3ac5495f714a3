#include "base/intern.h"

#include <stdio.h>

struct interned {
    uint64_t hash;
    const void *bytes;
    size_t size;
};

const void *intern_bytes(struct intern_pool *pool, const void *bytes, size_t size)
{
    if (!pool->by_hash.row_size)
        pool->by_hash = TABLE_OF(struct interned, hash);
    /* Different contents with one hash take the following numbers. */
    for (uint64_t hash = hash_bytes(bytes, size);; hash++) {
        struct interned *row = table_get(&pool->by_hash, &hash, NULL);
        if (!row)
            return NULL;
        if (!row->bytes) {
            row->size = size;
            return row->bytes = arena_copy(&pool->arena, bytes, size);
        }
        if (row->size == size && (!size || memcmp(row->bytes, bytes, size) == 0))
            return row->bytes;
    }
}

const char *intern(struct intern_pool *pool, const char *text)
{
    return intern_bytes(pool, text, strlen(text) + 1);
}

const char *intern_format(struct intern_pool *pool, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_NEW(format);
    return text ? intern(pool, text) : NULL;
}

void intern_pool_free(struct intern_pool *pool)
{
    table_free(&pool->by_hash);
    arena_free(&pool->arena);
}
