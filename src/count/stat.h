/* The inside of stallmap_stat. */
#ifndef COUNT_STAT_H
#define COUNT_STAT_H

#include "base/series.h"
#include "count/exits.h"
#include "count/metrics.h"
#include "count/reading.h"

struct stat_result {
    struct stallmap_stat_result shown;
    struct series values; /* one for each run */
};

struct thread_name {
    pid_t thread;
    const char *name;
};

struct stallmap_stat {
    struct stallmap_events *names, *own_names;
    const struct stallmap_machine *machine;
    enum stallmap_stat_per per;
    bool inherit, all_cpus;
    id_list processes, threads, cpus; /* as the options gave them */
    id_list online;
    struct topology topology; /* empty unless something needs it */
    event_list events;
    struct metrics metrics;

    /* The run under way. */
    bool running;
    struct counter_set set;
    struct exits exits;
    uint64_t began, last_read;
    struct table thread_names;

    VEC(struct stat_result) results;
    size_t runs, intervals;
    double time; /* from the start to the end of the last interval */
    struct series seconds, user_seconds, system_seconds;
    struct intern_pool strings;
};

/* Reads the counters, and adds what they gained since the last time to the results as one more run. `ended`
 * may be NULL. */
int stat_collect(struct stallmap_stat *stat, const struct stallmap_command_result *ended,
                 struct stallmap_error *error);

#endif
