/* What the summary needs of stallmap_regions beyond its public calls. */
#ifndef COUNT_REGIONS_H
#define COUNT_REGIONS_H

#include "count/set.h"

#include <stallmap/regions.h>

enum { DEEPEST_REGION = 1000 };

/* The set of the thread that opened the handle, which says what is missing and why. */
const struct counter_set *regions_events(const struct stallmap_regions *regions);

#endif
