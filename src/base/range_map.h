/* Address ranges that do not overlap, each with a pointer. A zeroed map is empty. They are kept in short
 * sorted arrays, so that a change moves only its neighbours. */
#ifndef BASE_RANGE_MAP_H
#define BASE_RANGE_MAP_H

#include "base/vec.h"

#include <stdatomic.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    const void *value;
};

typedef VEC(struct range) range_leaf;

struct range_map {
    VEC(range_leaf) leaves; /* ascending, and none is empty */
    size_t count;
    /* The last two that were found, since a sample asks about its code and its data several times. */
    const struct range *_Atomic recent[2];
};

/* The new range replaces what it overlaps; a NULL value just clears. False when out of memory. */
bool range_map_set(struct range_map *map, uint64_t start, uint64_t size, const void *value);
bool range_map_copy(struct range_map *copy, const struct range_map *map);
void range_map_free(struct range_map *map);

/* As range_map_find, without a look at the recent ones. */
const struct range *range_map_search(const struct range_map *map, uint64_t address);
/* The first range that ends above `address`, or NULL. */
const struct range *range_map_next(const struct range_map *map, uint64_t address);

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared
#define RANGE_EACH(each, map)                                                                                \
    for (const struct range *each = range_map_next(map, 0); each; each = range_map_next(map, each->end))
// NOLINTEND(bugprone-macro-parentheses)

static inline const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
    if (!map->count)
        return NULL;
    for (size_t i = 0; i < 2; i++) {
        const struct range *range =
            atomic_load_explicit(&((struct range_map *)map)->recent[i], memory_order_relaxed);
        if (range && address - range->start < range->end - range->start)
            return range;
    }
    return range_map_search(map, address);
}

static inline const void *range_map_value(const struct range_map *map, uint64_t address)
{
    const struct range *range = range_map_find(map, address);
    return range ? range->value : NULL;
}

#endif
