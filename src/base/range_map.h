/* Address ranges that do not overlap, each with a pointer. A zeroed map is empty. */
#ifndef BASE_RANGE_MAP_H
#define BASE_RANGE_MAP_H

#include "base/vec.h"

#include <stdatomic.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    const void *value;
};

struct range_map {
    VEC(struct range) ranges; /* ascending */
    /* Guesses, since one sample asks about its code and its data several times. Any thread may change them.
     */
    _Atomic uint32_t latest, before_latest;
};

/* The new range replaces what it overlaps; a NULL value just clears. False when out of memory. */
bool range_map_set(struct range_map *map, uint64_t start, uint64_t size, const void *value);
bool range_map_copy(struct range_map *copy, const struct range_map *map);
void range_map_free(struct range_map *map);

/* The index of the first range that ends above `address`. The search has no branch to mispredict. */
static inline size_t range_map_first_above(const struct range_map *map, uint64_t address)
{
    size_t low = 0, count = map->ranges.count;
    for (; count > 1; count -= count / 2)
        low += map->ranges.items[low + count / 2 - 1].end <= address ? count / 2 : 0;
    return low + (count && map->ranges.items[low].end <= address);
}

static inline bool range_map_holds(const struct range_map *map, size_t at, uint64_t address)
{
    return at < map->ranges.count && map->ranges.items[at].start <= address &&
           address < map->ranges.items[at].end;
}

static inline const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
    size_t latest = atomic_load_explicit(&map->latest, memory_order_relaxed),
           at = atomic_load_explicit(&map->before_latest, memory_order_relaxed);
    if (range_map_holds(map, latest, address))
        return &map->ranges.items[latest];
    if (!range_map_holds(map, at, address) &&
        !range_map_holds(map, at = range_map_first_above(map, address), address))
        return NULL;
    struct range_map *guesses = (struct range_map *)map;
    atomic_store_explicit(&guesses->before_latest, (uint32_t)latest, memory_order_relaxed);
    atomic_store_explicit(&guesses->latest, (uint32_t)at, memory_order_relaxed);
    return &map->ranges.items[at];
}

static inline const void *range_map_value(const struct range_map *map, uint64_t address)
{
    const struct range *range = range_map_find(map, address);
    return range ? range->value : NULL;
}

#endif
