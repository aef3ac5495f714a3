/* A hash table of fixed-size rows that begin with their key. Rows lie side by side in the order they were
 * added, so adding or removing one invalidates pointers to the others. Keys are compared as bytes: they
 * must have no padding. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/util.h"

#include <stddef.h>

struct table {
    size_t row_size, key_size;
    void *rows;
    size_t count, capacity;
    uint64_t *slots; /* the hash above, the row's index + 1 below; 0 when empty */
    size_t slot_count;
};

/* An empty table of `type`, whose first member is `key`. */
#define TABLE_OF(type, key) ((struct table){.row_size = sizeof(type), .key_size = sizeof(((type *)0)->key)})

// NOLINTBEGIN(bugprone-macro-parentheses): `row` is being declared
#define TABLE_EACH(type, row, table)                                                                         \
    for (type *row = (table)->rows; row && row < (type *)(table)->rows + (table)->count; row++)
// NOLINTEND(bugprone-macro-parentheses)

void *table_find(const struct table *table, const void *key);
/* Finds the row, or adds one that is zero but for its key. `added` may be NULL. NULL when out of memory. */
void *table_get(struct table *table, const void *key, bool *added);
/* The last row takes the place of the removed one. */
void table_remove(struct table *table, const void *key);
/* Keeps the first `count` rows, which the caller may have moved there. */
void table_keep_first(struct table *table, size_t count);
/* Afterwards the rows can only be walked through, until table_keep_first. */
void table_sort_rows(struct table *table, int (*compare)(const void *, const void *));
/* `copy` is overwritten. False when out of memory. */
bool table_copy(struct table *copy, const struct table *table);
/* Leaves the table empty and usable. */
void table_free(struct table *table);

/* What follows is inline for the code that runs for every sample: with a key of known size, a search takes a
 * quarter of the time. */

ALWAYS_INLINE uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9E3779B97F4A7C15u;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

ALWAYS_INLINE uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = size, word;
#pragma GCC unroll 6
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    word = 0;
    if (size)
        memcpy(&word, at, size);
    return hash_mix(hash, word);
}

/* Word by word: libc's wide loads would wait for the narrow stores that have just built the key. */
ALWAYS_INLINE bool keys_equal(const void *one, const void *other, size_t size)
{
    const unsigned char *a = one, *b = other;
    uint64_t first, second, differences = 0;
#pragma GCC unroll 6
    for (; size >= sizeof first; size -= sizeof first, a += sizeof first, b += sizeof first) {
        memcpy(&first, a, sizeof first);
        memcpy(&second, b, sizeof second);
        differences |= first ^ second;
    }
    return !differences && (!size || memcmp(a, b, size) == 0);
}

ALWAYS_INLINE void *table_row(const struct table *table, uint64_t slot)
{
    return (char *)table->rows + ((uint32_t)slot - 1) * table->row_size;
}

/* The slot that holds the key, or the empty one where it belongs. */
ALWAYS_INLINE uint64_t *table_locate(const struct table *table, const void *key, size_t key_size,
                                     uint32_t hash)
{
    for (size_t at = hash;; at++) {
        uint64_t *slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || (*slot >> 32 == hash && keys_equal(table_row(table, *slot), key, key_size)))
            return slot;
    }
}

ALWAYS_INLINE void *table_find_sized(const struct table *table, const void *key, size_t key_size)
{
    uint64_t slot =
        table->count ? *table_locate(table, key, key_size, (uint32_t)hash_bytes(key, key_size)) : 0;
    return slot ? table_row(table, slot) : NULL;
}

ALWAYS_INLINE void *table_get_sized(struct table *table, const void *key, size_t key_size)
{
    void *row = table_find_sized(table, key, key_size);
    return row ? row : table_get(table, key, NULL);
}

enum prefetch { PREFETCH_SLOT, PREFETCH_ROW };

/* Readies the caches for a later search: first the key's slot, and once that has arrived, its row. */
ALWAYS_INLINE void table_prefetch(const struct table *table, const void *key, size_t key_size,
                                  enum prefetch step)
{
    enum { PREFETCHED_MAX = 192 };
    if (!table->count)
        return;
    uint32_t hash = (uint32_t)hash_bytes(key, key_size);
    size_t mask = table->slot_count - 1, at = hash & mask;
    if (step == PREFETCH_SLOT) {
        __builtin_prefetch(&table->slots[at]);
        return;
    }
    while (table->slots[at] && table->slots[at] >> 32 != hash)
        at = (at + 1) & mask;
    if (table->slots[at])
        prefetch_bytes(table_row(table, table->slots[at]), MIN(table->row_size, PREFETCHED_MAX));
}

/* As table_find and table_get, given a pointer to the key's own type. */
#define TABLE_FIND(table, ...) table_find_sized(table, __VA_ARGS__, sizeof *(__VA_ARGS__))
#define TABLE_GET(table, ...) table_get_sized(table, __VA_ARGS__, sizeof *(__VA_ARGS__))

/* Before a declaration: the table is freed when the variable leaves its scope. */
#define AUTO_TABLE __attribute__((cleanup(table_free)))

#endif
