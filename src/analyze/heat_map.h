/* Where in an object its samples fell, and when. */
#ifndef ANALYZE_HEAT_MAP_H
#define ANALYZE_HEAT_MAP_H

#include "analyze/profile.h"

enum { HEAT_ROWS_MAX = 64, HEAT_COLUMNS_MAX = 128, HEAT_BANDS_MAX = 8 };

struct heat_map {
    size_t points;      /* the addresses that it is drawn from; 0 if they are too few for a map */
    bool by_breakpoint; /* most of them were seen by breakpoints, which follow executions and not time */
    size_t rows, columns;
    uint64_t row_bytes;
    /* Stretches of addresses, lowest first. The wide empty gaps between them take no rows. */
    struct heat_band {
        uint64_t start;
        size_t rows;
    } bands[HEAT_BANDS_MAX];
    size_t band_count;
    double samples[HEAT_ROWS_MAX][HEAT_COLUMNS_MAX];
};

/* The time that all of a profile's maps span; never 0. */
uint64_t heat_map_duration(const struct stallmap_profile *profile);
/* False when out of memory. */
bool heat_map_of(const struct object *object, uint64_t duration, struct heat_map *map);

#endif
