/* The recorder's state, shared by its set-up and its loop. */
#ifndef RECORD_LIVE_RECORDER_H
#define RECORD_LIVE_RECORDER_H

#include "record/live/cpu_time.h"
#include "record/pipeline.h"

#include <stallmap/record.h>

struct stallmap_recorder {
    struct stallmap_record_options options; /* of its pointers only `machine` is used after opening */
    struct topology topology;
    struct stallmap_command *command;
    struct tracker *tracker;
    struct source *source; /* NULL under the signal method, where the tracker takes the samples */
    struct overhead_budget budget;
    struct pipeline *pipeline;
    struct writer *writer;
    struct entry_sink follower;

    enum stallmap_method method;
    uint32_t frequency;
    char reason[256], description[1024], rank[32];
    name_list early_notes; /* from before anything could be written */

    bool begun, sampling, hurry;
    uint64_t sampling_from, sampling_until, flush_due, cpu_time_due;
    bool has_cpu_before;
    struct cpu_time cpu_before;
    struct totals_entry totals;
    uint64_t samples;
};

/* An entry_sink's function, for what the pipeline delivers. */
int recorder_take_entry(void *recorder, enum entry_kind kind, const void *body, struct stallmap_error *error);
/* Closes everything that touches the program. */
void recorder_detach(struct stallmap_recorder *recorder);

/* output_name.c: the number of ranks, if `rank` is the one that the launcher gave this process; else 0. */
uint32_t job_size_for(const char *rank);

#endif
