/* Drawn from the addresses that each instruction has kept, so the samples need not be read again. */
#include "analyze/heat_map.h"

enum { POINTS_MIN = 8, POINTS_PER_BAND = 8, GAP_MIN = 4096, ROW_BYTES_MIN = 8 };

struct weighted_point {
    uint64_t address, time;
    double samples;
};
typedef VEC(struct weighted_point) weighted_points;

uint64_t heat_map_duration(const struct stallmap_profile *profile)
{
    uint64_t duration = MAX(profile->totals.elapsed, 1);
    VEC_EACH (use, &profile->uses)
        VEC_EACH (point, &use->points)
            duration = MAX(duration, point->time);
    return duration;
}

static bool gather(const struct object *object, weighted_points *points, struct heat_map *map)
{
    double drawn = 0, unplaced = 0;
    for (const struct use *use = object->uses; use < object->uses + object->use_count && use->samples.count;
         use++) {
        drawn += use->points.count ? use->samples.weight : 0;
        unplaced += use->points.count ? use->unplaced.weight : 0;
        double samples = fraction_of(object->samples, use->samples) * (double)object->samples.count;
        VEC_EACH (point, &use->points)
            if (!vec_push(points, (struct weighted_point){point->address, point->time,
                                                          samples / (double)use->points.count}))
                return false;
    }
    map->by_breakpoint = unplaced * 2 > drawn;
    return true;
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct weighted_point *)a)->address, ((const struct weighted_point *)b)->address);
}

/* A gap is worth cutting out if it is wide beside all that would remain without the widest ones. */
static uint64_t widest_kept_gap(const weighted_points *points)
{
    size_t cuts = MIN(points->count / POINTS_PER_BAND, HEAT_BANDS_MAX - 1);
    uint64_t widest[HEAT_BANDS_MAX] = {0},
             rest = points->items[points->count - 1].address - points->items->address;
    for (size_t i = 1; i < points->count; i++) {
        uint64_t gap = points->items[i].address - points->items[i - 1].address;
        for (size_t rank = 0; rank <= cuts; rank++) {
            uint64_t displaced = MIN(gap, widest[rank]);
            widest[rank] = MAX(gap, widest[rank]);
            gap = displaced;
        }
    }
    for (size_t rank = 0; rank < cuts; rank++)
        rest -= widest[rank];
    return MAX(MAX(rest / 2, widest[cuts]), GAP_MIN);
}

static void divide_addresses(const weighted_points *points, size_t most_rows, struct heat_map *map)
{
    uint64_t kept_gap = widest_kept_gap(points), lasts[HEAT_BANDS_MAX] = {0};
    VEC_EACH (point, points) {
        if (!map->band_count || point->address - lasts[map->band_count - 1] > kept_gap)
            map->bands[map->band_count++].start = point->address / ROW_BYTES_MIN * ROW_BYTES_MIN;
        lasts[map->band_count - 1] = point->address;
    }
    for (map->row_bytes = ROW_BYTES_MIN;; map->row_bytes *= 2) {
        map->rows = 0;
        for (size_t i = 0; i < map->band_count; i++)
            map->rows += map->bands[i].rows = (lasts[i] - map->bands[i].start) / map->row_bytes + 1;
        if (map->rows <= most_rows)
            return;
    }
}

static void fill_cells(const weighted_points *points, uint64_t duration, struct heat_map *map)
{
    size_t band = 0, first_row = 0;
    VEC_EACH (point, points) {
        if (band + 1 < map->band_count && point->address >= map->bands[band + 1].start)
            first_row += map->bands[band++].rows;
        size_t row = first_row + (point->address - map->bands[band].start) / map->row_bytes,
               column = (size_t)((__uint128_t)point->time * map->columns / duration);
        map->samples[row][MIN(column, map->columns - 1)] += point->samples;
    }
}

bool heat_map_of(const struct object *object, uint64_t duration, struct heat_map *map)
{
    memset(map, 0, sizeof *map);
    weighted_points points = {0};
    bool fits = gather(object, &points, map);
    if (fits && points.count >= POINTS_MIN) {
        vec_sort(&points, by_address);
        /* A grid much finer than the points would show noise. */
        size_t eighths = points.count < 200 ? 3 : points.count < 4000 ? 5 : 8;
        map->points = points.count;
        map->columns = HEAT_COLUMNS_MAX / 8 * eighths;
        divide_addresses(&points, HEAT_ROWS_MAX / 8 * eighths, map);
        fill_cells(&points, duration, map);
    }
    vec_free(&points);
    return fits;
}
