/* A hash table of fixed-size rows that begin with their key. Rows lie side by side in the order they were
 * added, so adding or removing one invalidates pointers to the others. Keys are compared as bytes: they
 * must have no padding. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
/* `copy` is overwritten. False when out of memory. */
bool table_copy(struct table *copy, const struct table *table);
/* Leaves the table empty and usable. */
void table_free(struct table *table);

uint64_t hash_bytes(const void *bytes, size_t size);

#endif
