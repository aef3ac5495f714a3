/* Counts events and computes metrics for a command, running processes or CPUs. See docs/counting.md. */
#ifndef STALLMAP_STAT_H
#define STALLMAP_STAT_H

#include <stallmap/command.h>
#include <stallmap/counters.h>

struct stallmap_stat;

enum stallmap_stat_per {
    STALLMAP_PER_TOTAL,
    STALLMAP_PER_THREAD,
    STALLMAP_PER_CPU,
    STALLMAP_PER_SOCKET,
    STALLMAP_PER_NODE,
};

/* Set at most one of `processes`, `threads` and `cpus`. With none, the command is counted. */
struct stallmap_stat_options {
    size_t struct_size;
    struct stallmap_events *names;   /* must outlive the handle; by default this machine's */
    const char *const *events;       /* lists of events, ended by NULL; with no metrics either, a usual set */
    const char *const *metrics;      /* lists of metrics and their groups, or "NAME=EXPRESSION"; likewise */
    const char *processes, *threads; /* ids, such as "812,813" */
    const char *cpus;                /* such as "0-3,8", or "all" */
    enum stallmap_stat_per per;
    bool no_inherit; /* leave out the threads and processes that are started later */
};

STALLMAP_API int stallmap_stat_open(const struct stallmap_stat_options *options, struct stallmap_stat **stat,
                                    struct stallmap_error *error);
STALLMAP_API void stallmap_stat_close(struct stallmap_stat *stat);

/* Begins a run. `command` is prepared but not yet started, or NULL if the options say what to count. An
 * event that cannot be had gets a status; the call fails if permission is lacking for every one. */
STALLMAP_API int stallmap_stat_start(struct stallmap_stat *stat, const struct stallmap_command *command,
                                     struct stallmap_error *error);
/* Call this some 20 times a second during a run. False once the chosen processes or threads have ended. */
STALLMAP_API bool stallmap_stat_poll(struct stallmap_stat *stat);
/* Makes the results those of the time since the last interval, or since the start. */
STALLMAP_API int stallmap_stat_interval(struct stallmap_stat *stat, struct stallmap_error *error);
/* Ends the run. The results are its last interval if it had any, else the mean of the runs so far. `ended`
 * may be NULL. */
STALLMAP_API int stallmap_stat_stop(struct stallmap_stat *stat, const struct stallmap_command_result *ended,
                                    struct stallmap_error *error);

struct stallmap_stat_result {
    size_t struct_size;
    const char *name, *unit;
    const char *note;        /* why it is missing, or a caveat on what is counted; else NULL */
    const char *thread_name; /* or NULL */
    double value;            /* NAN unless counted or estimated */
    double deviation;        /* the sample standard deviation over the runs; NAN with fewer than two */
    double counted_share;    /* of the time; for a metric, that of its least counted event */
    enum stallmap_count_status status;
    int place; /* the thread, CPU, socket or node; -1 for a total, or where it is not known */
    bool is_metric;
    bool user_only; /* kernel mode had to be left out */
};

/* False past the last result. They come place by place, events before metrics. */
STALLMAP_API bool stallmap_stat_get(const struct stallmap_stat *stat, size_t index,
                                    struct stallmap_stat_result *result);
/* As text, JSON or CSV. Intervals that are written in turn make one table, or one JSON document a line. */
STALLMAP_API int stallmap_stat_write(const struct stallmap_stat *stat, enum stallmap_format format, FILE *out,
                                     struct stallmap_error *error);
/* Writes what a run would open, and opens nothing. */
STALLMAP_API int stallmap_stat_write_plan(struct stallmap_stat *stat, enum stallmap_format format, FILE *out,
                                          struct stallmap_error *error);

#endif
