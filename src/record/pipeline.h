/* The one way from events to entries, for the recorder, top, the public sampler and imports:
 *
 *   inputs -> queue, in time order -> processes -> namer -> probes -> observer and sink
 *     ^------------------ breakpoint hits ---------------------'                                          */
#ifndef RECORD_PIPELINE_H
#define RECORD_PIPELINE_H

#include "probe/probes.h"
#include "record/budget.h"
#include "record/run_entry.h"

struct pipeline_options {
    /* What pipeline_step drains. Each may be NULL, and stays the caller's. */
    struct source *source;
    struct tracker *tracker;
    uint32_t only_pid; /* if set, other processes are left out */

    struct processes_options processes;
    struct namer_options naming;
    struct probes_options probes;
    bool finds_nodes;
    /* Naming can take seconds, so a second thread then empties the rings and asks for nodes meanwhile. */
    bool keeps_up;

    struct overhead_budget *budget; /* optional, and the caller's */

    struct entry_sink sink;
    /* Sees each sample before the sink does. Optional. */
    int (*observe)(void *context, const struct event *event, const struct resolved_sample *sample,
                   struct stallmap_error *error);
    void *observer;
};

struct pipeline;

/* NULL when out of memory. */
struct pipeline *pipeline_new(const struct pipeline_options *options);
/* Lets go of the program and the inputs. Nothing but pipeline_free may follow. */
void pipeline_detach(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

/* Comes first. `machine` may be NULL. */
int pipeline_begin(struct pipeline *pipeline, struct run_entry run, const struct run_machine *machine,
                   struct stallmap_error *error);
/* For a caller's own events, in any order. They wait for pipeline_step. */
struct event_sink pipeline_input(struct pipeline *pipeline);
/* Drains the inputs, and handles their events up to `until`; UINT64_MAX is for the last time. Returns 1 if it
 * should be called again within a millisecond. */
int pipeline_step(struct pipeline *pipeline, uint64_t until, struct stallmap_error *error);
/* Handles an event at once, for a caller that has them in time order. */
int pipeline_take(struct pipeline *pipeline, const struct event *event, struct stallmap_error *error);
/* Adds the losses to `totals` and delivers it. */
int pipeline_total(struct pipeline *pipeline, struct totals_entry totals, struct stallmap_error *error);

/* For the caller's notes. */
struct journal *pipeline_journal(struct pipeline *pipeline);
/* Notes what keeps the signal method out of a command that has just started. */
void pipeline_examine_command(struct pipeline *pipeline, pid_t pid);

/* The instruction at `ip`, and the calls that led to it as far as `state` shows them. Returns how many. */
size_t pipeline_unwind(struct pipeline *pipeline, uint32_t pid, uint64_t ip, const struct thread_state *state,
                       struct code_address *calls, size_t capacity);
/* Their source frames, with inlined ones. */
size_t pipeline_frames(struct pipeline *pipeline, uint32_t pid, const struct code_address *calls,
                       size_t count, struct frame *frames, size_t capacity);

#endif
