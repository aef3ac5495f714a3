/* Tables of answers that take long to work out. They are zeroed at first, and released with table_free. */
#ifndef BINARY_CACHE_H
#define BINARY_CACHE_H

#include "base/table.h"

enum { CACHE_BYTES_MAX = 2 << 20 };

ALWAYS_INLINE void *cache_row(struct table *cache, struct table empty, size_t rows_max, const void *key,
                              bool *added)
{
    void *row = table_find_sized(cache, key, empty.key_size);
    if (added)
        *added = false;
    if (row)
        return row;
    if (!cache->row_size || cache->count >= rows_max) {
        table_free(cache);
        *cache = empty;
    }
    return table_get(cache, key, added);
}

/* As table_get, for rows of `type` whose first member is `key`. A full table starts over. */
#define CACHE_ROW(cache, type, wanted, added)                                                                \
    cache_row(cache, TABLE_OF(type, key), CACHE_BYTES_MAX / sizeof(type), wanted, added)
/* The same without a bound, for rows that own memory or are not worked out twice. */
#define LASTING_ROW(cache, type, wanted, added) cache_row(cache, TABLE_OF(type, key), SIZE_MAX, wanted, added)

#endif
