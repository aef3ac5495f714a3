#include "base/range_map.h"

enum { LEAF_MAX = 256 };

/* The index of the first range that ends above `address`. The search has no branch to mispredict. */
static size_t first_above(const range_leaf *leaf, uint64_t address)
{
    size_t low = 0, count = leaf->count;
    for (; count > 1; count -= count / 2)
        low += leaf->items[low + count / 2 - 1].end <= address ? count / 2 : 0;
    return low + (count && leaf->items[low].end <= address);
}

/* The leaf that has that range, or else the last. */
static range_leaf *leaf_above(const struct range_map *map, uint64_t address)
{
    range_leaf *low = map->leaves.items;
    for (size_t count = map->leaves.count; count > 1; count -= count / 2) {
        const range_leaf *middle = low + count / 2 - 1;
        low += middle->items[middle->count - 1].end <= address ? count / 2 : 0;
    }
    return low;
}

const struct range *range_map_next(const struct range_map *map, uint64_t address)
{
    if (!map->count)
        return NULL;
    const range_leaf *leaf = leaf_above(map, address);
    size_t at = first_above(leaf, address);
    return at < leaf->count ? &leaf->items[at] : NULL;
}

const struct range *range_map_search(const struct range_map *map, uint64_t address)
{
    const struct range *range = range_map_next(map, address);
    if (!range || address < range->start)
        return NULL;
    const struct range *_Atomic *recent = ((struct range_map *)map)->recent;
    atomic_store_explicit(&recent[1], atomic_load_explicit(&recent[0], memory_order_relaxed),
                          memory_order_relaxed);
    atomic_store_explicit(&recent[0], range, memory_order_relaxed);
    return range;
}

static void set_in_leaf(struct range_map *map, range_leaf *leaf, struct range new)
{
    struct range *ranges = leaf->items, pieces[3];
    size_t first = first_above(leaf, new.start), after = first, count = 0;
    while (after < leaf->count && ranges[after].start < new.end)
        after++;
    if (after > first && ranges[first].start < new.start)
        pieces[count++] = (struct range){ranges[first].start, new.start, ranges[first].value};
    if (new.value)
        pieces[count++] = new;
    if (after > first && ranges[after - 1].end > new.end)
        pieces[count++] = (struct range){new.end, ranges[after - 1].end, ranges[after - 1].value};
    if (first + count != after)
        memmove(ranges + first + count, ranges + after, (leaf->count - after) * sizeof *ranges);
    memcpy(ranges + first, pieces, count * sizeof *ranges);
    leaf->count += count - (after - first);
    map->count += count - (after - first);
}

/* Moves the leaves from `from` on to `to`. */
static void shift_leaves(struct range_map *map, range_leaf *to, const range_leaf *from)
{
    size_t rest = map->leaves.count - (size_t)(from - map->leaves.items);
    if (to != from)
        memmove(to, from, rest * sizeof *to);
    map->leaves.count = (size_t)(to - map->leaves.items) + rest;
}

static bool split(struct range_map *map, range_leaf *leaf)
{
    range_leaf lower = {0}, upper = {0};
    size_t half = leaf->count / 2;
    if (!vec_append(&lower, leaf->items, half) ||
        !vec_append(&upper, leaf->items + half, leaf->count - half)) {
        vec_free(&lower);
        return false;
    }
    vec_free(leaf);
    shift_leaves(map, leaf + 2, leaf + 1);
    leaf[0] = lower;
    leaf[1] = upper;
    return true;
}

bool range_map_set(struct range_map *map, uint64_t start, uint64_t size, const void *value)
{
    map->recent[0] = map->recent[1] = NULL;
    uint64_t end = start + size < start ? UINT64_MAX : start + size;
    if (start == end || (!map->count && !value))
        return true;
    if (!vec_reserve(&map->leaves, map->leaves.count + 1))
        return false;
    range_leaf *first = leaf_above(map, start);
    if (!map->count)
        *first = (range_leaf){0};
    if (!vec_reserve(first, first->count + 2))
        return false;
    map->leaves.count += !map->count;
    range_leaf *after = first, *kept = first, *last = map->leaves.items + map->leaves.count - 1;
    for (; after == first || (after <= last && after->items->start < end); after++) {
        set_in_leaf(map, after, (struct range){start, end, after == first ? value : NULL});
        if (after->count)
            *kept++ = *after;
        else
            free(after->items);
    }
    shift_leaves(map, kept, after);
    return kept == first || first->count <= LEAF_MAX || split(map, first);
}

bool range_map_copy(struct range_map *copy, const struct range_map *map)
{
    *copy = (struct range_map){0};
    VEC_EACH (leaf, &map->leaves) {
        range_leaf same = {0};
        if (!vec_reserve(&copy->leaves, map->leaves.count) || !vec_append(&same, leaf->items, leaf->count))
            return false;
        copy->leaves.items[copy->leaves.count++] = same;
        copy->count += same.count;
    }
    return true;
}

void range_map_free(struct range_map *map)
{
    map->recent[0] = map->recent[1] = NULL;
    VEC_EACH (leaf, &map->leaves)
        free(leaf->items);
    vec_free(&map->leaves);
    map->count = 0;
}
