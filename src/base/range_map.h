/* Address ranges that do not overlap, each with a pointer. A zeroed map is empty. */
#ifndef BASE_RANGE_MAP_H
#define BASE_RANGE_MAP_H

#include "base/vec.h"

#include <stdint.h>

struct range {
    uint64_t start, end;
    const void *value;
};

struct range_map {
    VEC(struct range) ranges; /* ascending */
};

/* The new range replaces what it overlaps; a NULL value just clears. False when out of memory. */
bool range_map_set(struct range_map *map, uint64_t start, uint64_t size, const void *value);
const struct range *range_map_find(const struct range_map *map, uint64_t address);
bool range_map_copy(struct range_map *copy, const struct range_map *map);
void range_map_free(struct range_map *map);

static inline const void *range_map_value(const struct range_map *map, uint64_t address)
{
    const struct range *range = range_map_find(map, address);
    return range ? range->value : NULL;
}

#endif
