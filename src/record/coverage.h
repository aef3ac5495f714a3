/* Accounts for how much of the run the samples stand for, and says why if that is not all of it. */
#ifndef RECORD_COVERAGE_H
#define RECORD_COVERAGE_H

#include "format/journal.h"
#include "sample/event.h"

#include <sys/types.h>

struct run_coverage {
    struct journal *journal;
    enum stallmap_method method, second_method; /* see source_second_method */
    uint32_t frequency;
    uint64_t lost, throttled;
    uint64_t user_time, kernel_time; /* the weights of samples that measure time */
    uint64_t other_samples, ended_threads;
    bool has_phases; /* the program marks what to profile */
    uint32_t open_phases;
    bool absence_explained; /* a note says why there are no samples */
};

void coverage_see(struct run_coverage *coverage, const struct event *event);
/* Notes what keeps the signal method out of a command that has just started. */
void coverage_examine_command(struct run_coverage *coverage, pid_t pid);
/* Adds the losses to `totals`. With the final ones, compares the samples with the CPU time used. */
void coverage_total(struct run_coverage *coverage, struct totals_entry *totals);

static inline bool coverage_outside_phases(const struct run_coverage *coverage)
{
    return coverage->has_phases && !coverage->open_phases;
}

#endif
