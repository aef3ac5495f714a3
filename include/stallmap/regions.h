/* Counts events in named, nested parts of a program, for each thread. See docs/counting.md. */
#ifndef STALLMAP_REGIONS_H
#define STALLMAP_REGIONS_H

#include <stallmap/counters.h>

/* Unlike other handles, any number of threads may use this one at once. */
struct stallmap_regions;

/* `options` may be NULL, and may set neither `thread` nor `inherit`. */
STALLMAP_API int stallmap_regions_open(const char *events, const struct stallmap_counters_options *options,
                                       struct stallmap_regions **regions, struct stallmap_error *error);
/* No other thread that used the handle may still be using it, or be in the middle of exiting. */
STALLMAP_API void stallmap_regions_close(struct stallmap_regions *regions);

/* A thread's first region opens its counters. Regions nest up to 1,000 deep. */
STALLMAP_API int stallmap_region_begin(struct stallmap_regions *regions, const char *name,
                                       struct stallmap_error *error);
/* `name` must be that of the thread's innermost region, or NULL for whichever that is. */
STALLMAP_API int stallmap_region_end(struct stallmap_regions *regions, const char *name,
                                     struct stallmap_error *error);

/* The passes through a region that have ended, with the regions inside it included. */
struct stallmap_region {
    size_t struct_size;
    const char *name;
    unsigned depth; /* 0 for an outermost region */
    pid_t thread;   /* 0 for the sum of all threads */
    size_t thread_count;
    uint64_t calls;
    double seconds;
    const struct stallmap_count *counts; /* one for each event */
    size_t event_count;
};

/* Visits each region's sum, then its threads, then the regions inside it. `visit` must not use the handle.
 * A negative result from it ends the walk and is returned. */
STALLMAP_API int stallmap_regions_visit(struct stallmap_regions *regions,
                                        int (*visit)(const struct stallmap_region *region, void *context),
                                        void *context, struct stallmap_error *error);
/* The summary as text, JSON or CSV. */
STALLMAP_API int stallmap_regions_write(struct stallmap_regions *regions, enum stallmap_format format,
                                        FILE *out, struct stallmap_error *error);

#endif
