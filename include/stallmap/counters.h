/* Counts events from inside a program. See docs/counting.md. */
#ifndef STALLMAP_COUNTERS_H
#define STALLMAP_COUNTERS_H

#include <stallmap/events.h>
#include <sys/types.h>

enum stallmap_count_status {
    STALLMAP_COUNTED,
    STALLMAP_ESTIMATED,     /* it took turns on a counter, and was scaled up to the whole time */
    STALLMAP_NOT_COUNTED,   /* it was refused, or never got a counter */
    STALLMAP_NOT_SUPPORTED, /* this machine has no such event */
};

struct stallmap_count {
    uint64_t value; /* means nothing unless the event was counted or estimated */
    enum stallmap_count_status status;
    float counted_share; /* of the time, from 0 to 1 */
};

/* "counted", "estimated", "not counted" or "not supported". */
STALLMAP_API const char *stallmap_count_status_name(enum stallmap_count_status status);

struct stallmap_counters;

struct stallmap_counters_options {
    size_t struct_size;
    struct stallmap_events *names; /* must outlive the counters; by default this machine's */
    pid_t thread;                  /* of any process; by default the calling one */
    bool inherit;                  /* add the threads and processes that it starts from now on */
    bool allow_missing;            /* an event that cannot be opened gets a status, and is no failure */
};

/* Opens a list such as "cycles,page-faults", stopped and at zero. `options` may be NULL. */
STALLMAP_API int stallmap_counters_open(const char *events, const struct stallmap_counters_options *options,
                                        struct stallmap_counters **counters, struct stallmap_error *error);
STALLMAP_API void stallmap_counters_close(struct stallmap_counters *counters);

/* Stopping keeps the counts, and starting goes on from them. Resetting neither starts nor stops. */
STALLMAP_API int stallmap_counters_start(struct stallmap_counters *counters, struct stallmap_error *error);
STALLMAP_API int stallmap_counters_stop(struct stallmap_counters *counters, struct stallmap_error *error);
STALLMAP_API int stallmap_counters_reset(struct stallmap_counters *counters, struct stallmap_error *error);

/* Fills a count for each event, in the order of the list; -ERANGE if `capacity` is too small. The counted
 * thread reads hardware events with no system call where the kernel allows. */
STALLMAP_API int stallmap_counters_read(struct stallmap_counters *counters, struct stallmap_count *counts,
                                        size_t capacity, struct stallmap_error *error);

struct stallmap_counter_info {
    size_t struct_size;
    const char *name, *unit;
    const char *note; /* why it is missing, or a caveat on what is counted; else NULL */
    bool user_only;   /* kernel mode had to be left out */
};

STALLMAP_API size_t stallmap_counters_size(const struct stallmap_counters *counters);
/* False past the last event. */
STALLMAP_API bool stallmap_counters_describe(const struct stallmap_counters *counters, size_t index,
                                             struct stallmap_counter_info *info);

#endif
