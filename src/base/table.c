#include "base/table.h"

#include "base/vec.h"

static uint64_t *locate(const struct table *table, const void *key, uint32_t hash)
{
    return table_locate(table, key, table->key_size, hash);
}

static uint32_t hash_key(const struct table *table, const void *key)
{
    return (uint32_t)hash_bytes(key, table->key_size);
}

void *table_find(const struct table *table, const void *key)
{
    return table_find_sized(table, key, table->key_size);
}

static bool double_slots(struct table *table)
{
    size_t slot_count = table->slot_count ? table->slot_count * 2 : 8;
    uint64_t *slots = slot_count <= UINT32_MAX ? calloc(slot_count, sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (size_t i = 0; i < table->slot_count; i++) {
        if (!table->slots[i])
            continue;
        size_t at = table->slots[i] >> 32;
        while (slots[at & (slot_count - 1)])
            at++;
        slots[at & (slot_count - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return true;
}

void *table_get(struct table *table, const void *key, bool *added)
{
    if (table->count * 3 >= table->slot_count * 2 && !double_slots(table))
        return NULL;
    uint32_t hash = hash_key(table, key);
    uint64_t *slot = locate(table, key, hash);
    if (added)
        *added = !*slot;
    if (*slot)
        return table_row(table, *slot);
    if (table->count == table->capacity &&
        !vec_grow(&table->rows, &table->capacity, table->count + 1, table->row_size))
        return NULL;
    *slot = (uint64_t)hash << 32 | ++table->count;
    return memcpy(memset(table_row(table, *slot), 0, table->row_size), key, table->key_size);
}

/* Pulls later slots of the same run back, so that no search stops early at the gap. */
static void close_gap(struct table *table, size_t gap)
{
    size_t mask = table->slot_count - 1;
    for (size_t at = (gap + 1) & mask; table->slots[at]; at = (at + 1) & mask) {
        size_t home = table->slots[at] >> 32;
        if (((at - home) & mask) >= ((at - gap) & mask)) {
            table->slots[gap] = table->slots[at];
            gap = at;
        }
    }
    table->slots[gap] = 0;
}

void table_remove(struct table *table, const void *key)
{
    if (!table->count)
        return;
    uint64_t *slot = locate(table, key, hash_key(table, key)), removed = *slot;
    if (!removed)
        return;
    close_gap(table, (size_t)(slot - table->slots));
    const void *last = table_row(table, table->count);
    if ((uint32_t)removed != table->count) {
        uint32_t hash = hash_key(table, last);
        *locate(table, last, hash) = (uint64_t)hash << 32 | (uint32_t)removed;
        memcpy(table_row(table, removed), last, table->row_size);
    }
    table->count--;
}

void table_keep_first(struct table *table, size_t count)
{
    if (!table->count)
        return;
    memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    for (table->count = 0; table->count < count;) {
        const void *row = table_row(table, ++table->count);
        uint32_t hash = hash_key(table, row);
        *locate(table, row, hash) = (uint64_t)hash << 32 | table->count;
    }
}

void table_sort_rows(struct table *table, int (*compare)(const void *, const void *))
{
    if (table->count)
        qsort(table->rows, table->count, table->row_size, compare);
}

bool table_copy(struct table *copy, const struct table *table)
{
    *copy = (struct table){.row_size = table->row_size, .key_size = table->key_size};
    if (!table->count)
        return true;
    copy->rows = malloc(table->count * table->row_size);
    copy->slots = malloc(table->slot_count * sizeof *table->slots);
    if (!copy->rows || !copy->slots) {
        table_free(copy);
        return false;
    }
    memcpy(copy->rows, table->rows, table->count * table->row_size);
    memcpy(copy->slots, table->slots, table->slot_count * sizeof *table->slots);
    copy->count = copy->capacity = table->count;
    copy->slot_count = table->slot_count;
    return true;
}

void table_free(struct table *table)
{
    free(table->rows);
    free(table->slots);
    *table = (struct table){.row_size = table->row_size, .key_size = table->key_size};
}
