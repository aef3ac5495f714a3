/* The inside of stallmap_counters, which overflow callbacks and regions share. */
#ifndef COUNT_COUNTERS_H
#define COUNT_COUNTERS_H

#include "count/reading.h"

/* Events that one thread can count, with the options that came with them. */
struct thread_events {
    struct stallmap_counters_options options;
    struct stallmap_events *own_names;
    event_list list;
};

/* To be freed even after a failure. */
int thread_events_resolve(struct thread_events *events, const char *text,
                          const struct stallmap_counters_options *options, struct stallmap_error *error);
void thread_events_free(struct thread_events *events);
/* Opens them in as few groups as will run. `periods` may be NULL. */
int thread_events_open(const struct thread_events *events, const uint64_t *periods, struct counter_set *set,
                       struct stallmap_error *error);

struct stallmap_counters {
    struct counter_set set;
    struct counter_tally *tallies;
    bool plain; /* each event is one counter, with no scale */
    volatile bool running;
    struct overflows *overflows;
    struct thread_events events;
    uint64_t opener; /* its this_thread() */
};

#define fail_without_set(error) fail(error, EBADF, "the counters were lost when a callback could not be set")

/* Replaces the set with a fresh one. After a failure the counters have no set. */
int counters_reopen(struct stallmap_counters *counters, const uint64_t *periods,
                    struct stallmap_error *error);

/* Makes the events that have callbacks follow `running`. */
int overflows_follow(struct overflows *overflows, struct stallmap_error *error);
void overflows_free(struct overflows *overflows);

#endif
