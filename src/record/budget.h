/* Estimates what profiling costs the program, and keeps that within a share of its CPU time: by resting the
 * timer, withholding probes, and having the tracker skip small blocks. */
#ifndef RECORD_BUDGET_H
#define RECORD_BUDGET_H

#include "format/journal.h"
#include "sample/event.h"

struct source;
struct tracker;

struct budget_options {
    double share;    /* of the program's time; 0 for no limit */
    bool fixed_rate; /* the user chose the timer's */
    /* Either may be NULL. */
    struct source *source;
    struct tracker *tracker;
};

/* A thread's time on a CPU, time waiting for one, and number of turns, when last read. */
struct schedule_reading {
    uint32_t tid;
    uint64_t run_time, waiting_time, turns;
};

/* Times are in nanoseconds. */
struct overhead_budget {
    struct budget_options options;
    double interrupt_cost, switch_cost;
    double cpu_time, timer_cost, probe_cost, tracker_cost;
    double recent_tracker_cost, recent_blocks; /* these fade */
    double switch_rate;                        /* for each nanosecond that a thread runs */
    double waiting_rate;                       /* for a CPU, likewise */
    uint64_t samples, armings, review_due, recorder_time_before;
    uint32_t sampled_pid, sampled_tid;
    struct schedule_reading readings[64];
    unsigned one_in;
    /* What was given up. */
    unsigned most_one_in;
    uint32_t most_skipped;
    bool withheld_probes;
};

/* Call before the program starts. */
struct overhead_budget budget_start(struct budget_options options);
void budget_see_block(struct overhead_budget *budget, const struct event *allocation);
/* `sample` is what the event has resolved to. */
void budget_see_sample(struct overhead_budget *budget, const struct event *event,
                       const struct sample_entry *sample);
/* Adjusts the timer and the tracker now and then. `armings` is from probes_armings. Returns whether more can
 * be afforded. */
bool budget_step(struct overhead_budget *budget, uint64_t now, uint64_t armings);
/* Adds the estimate to `totals`, and with the final ones notes what was given up. */
void budget_total(const struct overhead_budget *budget, struct journal *journal, struct totals_entry *totals);

#endif
