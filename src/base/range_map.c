#include "base/range_map.h"

bool range_map_set(struct range_map *map, uint64_t start, uint64_t size, const void *value)
{
    uint64_t end = start + size < start ? UINT64_MAX : start + size;
    if (start == end)
        return true;
    if (!vec_reserve(&map->ranges, map->ranges.count + 2))
        return false;
    struct range *ranges = map->ranges.items, pieces[3];
    size_t first = range_map_first_above(map, start), after = first, count = 0;
    while (after < map->ranges.count && ranges[after].start < end)
        after++;
    if (after > first && ranges[first].start < start)
        pieces[count++] = (struct range){ranges[first].start, start, ranges[first].value};
    if (value)
        pieces[count++] = (struct range){start, end, value};
    if (after > first && ranges[after - 1].end > end)
        pieces[count++] = (struct range){end, ranges[after - 1].end, ranges[after - 1].value};
    if (first + count != after)
        memmove(ranges + first + count, ranges + after, (map->ranges.count - after) * sizeof *ranges);
    memcpy(ranges + first, pieces, count * sizeof *ranges);
    map->ranges.count = map->ranges.count - (after - first) + count;
    return true;
}

bool range_map_copy(struct range_map *copy, const struct range_map *map)
{
    *copy = (struct range_map){0};
    return vec_append(&copy->ranges, map->ranges.items, map->ranges.count);
}

void range_map_free(struct range_map *map)
{
    vec_free(&map->ranges);
}
