#include "record/pipeline.h"

#include "probe/page_nodes.h"
#include "record/coverage.h"
#include "record/drain_thread.h"
#include "resolve/unwind.h"
#include "sample/event_queue.h"
#include "sample/source.h"
#include "tracker/tracker.h"

enum { QUEUE_BYTES_MAX = 64 << 20 };
#define CLOSING_INTERVAL (2 * SECOND)

struct pipeline {
    struct pipeline_options options;
    struct journal journal;
    struct event_queue *queue;
    struct drain_thread *drain_thread;
    struct processes processes;
    struct namer *namer;
    struct probes *probes;
    struct page_nodes *nodes;
    /* Works out addresses alone as events are drained, to ask for nodes while the pages exist. */
    struct pipeline *ahead;
    struct run_coverage coverage;
    uint64_t closing_due;
};

struct tee {
    const struct event_sink *onward;
    struct pipeline *ahead;
};

static int pass_to_both(void *context, const struct event *event, struct stallmap_error *error)
{
    const struct tee *both = context;
    struct event_sink ahead = pipeline_input(both->ahead);
    bool in_kernel = event->kind == EVENT_SAMPLE &&
                     event->sample.taken.flags & (SAMPLE_PAGE_FAULT | STALLMAP_SAMPLE_KERNEL);
    if ((event->kind < EVENT_TRACKER_START && !in_kernel) || event->kind == EVENT_THREAD_POINTER)
        TRY(event_deliver(&ahead, event, error));
    return event_deliver(both->onward, event, error);
}

static int drain(struct pipeline *pipeline, const struct event_sink *onward,
                 struct tracker_progress *progress, struct stallmap_error *error)
{
    const struct pipeline_options *options = &pipeline->options;
    struct event_sink both = {pass_to_both, &(struct tee){onward, pipeline->ahead}};
    const struct event_sink *sink = pipeline->ahead ? &both : onward;
    uint64_t began = monotonic_now();
    if (options->source)
        TRY(source_drain(options->source, sink, error));
    if (options->tracker)
        TRY(tracker_drain(options->tracker, sink, progress, error));
    return pipeline->ahead ? pipeline_step(pipeline->ahead, began, error) : 0;
}

static int drain_meanwhile(void *pipeline, const struct event_sink *sink, struct stallmap_error *error)
{
    return drain(pipeline, sink, &(struct tracker_progress){0}, error);
}

static int ask_for_node(void *nodes, const struct event *event, const struct resolved_sample *sample,
                        struct stallmap_error *error)
{
    (void)error;
    if (sample->entry.finding == FINDING_EXACT)
        page_nodes_ask(nodes, event->pid, sample->entry.place.address);
    return 0;
}

static bool start_finding_nodes(struct pipeline *pipeline)
{
    const struct pipeline_options *options = &pipeline->options;
    if (!(pipeline->nodes = calloc(1, sizeof *pipeline->nodes)) || !options->keeps_up)
        return pipeline->nodes;
    pipeline->ahead = pipeline_new(&(struct pipeline_options){
        .processes = {.live = true, .attached = options->processes.attached, .without_debug_files = true},
        .naming = {.architecture = options->naming.architecture, .addresses_only = true},
        .observe = ask_for_node,
        .observer = pipeline->nodes});
    return pipeline->ahead;
}

struct pipeline *pipeline_new(const struct pipeline_options *options)
{
    struct pipeline *pipeline = malloc(sizeof *pipeline);
    if (!pipeline)
        return NULL;
    *pipeline = (struct pipeline){*options, journal_start(options->sink), .queue = event_queue_new()};
    processes_start(&pipeline->processes, &pipeline->journal, options->processes);
    pipeline->namer = namer_new(&pipeline->processes, options->naming);
    pipeline->probes = probes_new(&pipeline->processes, options->probes);
    if (options->keeps_up)
        pipeline->drain_thread = drain_thread_new(drain_meanwhile, pipeline);
    if (pipeline->queue && pipeline->namer && pipeline->probes &&
        (!options->finds_nodes || start_finding_nodes(pipeline)))
        return pipeline;
    pipeline_free(pipeline);
    return NULL;
}

void pipeline_detach(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    drain_thread_free(pipeline->drain_thread);
    probes_free(pipeline->probes);
    pipeline->drain_thread = NULL;
    pipeline->probes = NULL;
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pipeline_detach(pipeline);
    pipeline_free(pipeline->ahead);
    free(pipeline->nodes);
    namer_free(pipeline->namer);
    processes_free(&pipeline->processes);
    event_queue_free(pipeline->queue);
    journal_free(&pipeline->journal);
    free(pipeline);
}

int pipeline_begin(struct pipeline *pipeline, struct run_entry run, const struct run_machine *machine,
                   struct stallmap_error *error)
{
    run_entry_add(&pipeline->journal, run, machine ?: &(struct run_machine){0});
    pipeline->coverage = (struct run_coverage){
        .journal = &pipeline->journal, .method = run.method, .frequency = run.frequency};
    if (pipeline->options.source)
        pipeline->coverage.second_method = source_second_method(pipeline->options.source);
    pipeline->processes.misses_mappings = run.method == STALLMAP_METHOD_SIGNAL;
    namer_begin(pipeline->namer, run.method);
    if (pipeline->ahead)
        TRY(pipeline_begin(pipeline->ahead, run, NULL, error));
    return journal_status(&pipeline->journal, error);
}

static int take_sample(struct pipeline *pipeline, const struct event *event, struct stallmap_error *error)
{
    struct journal *journal = &pipeline->journal;
    struct thread *thread = thread_get(&pipeline->processes, event->pid, event->tid);
    if (!thread)
        return 0;
    struct resolved_sample sample;
    struct sample_entry *entry = &sample.entry;
    namer_resolve(pipeline->namer, thread, event, &sample);
    uint32_t probe = entry->flags & SAMPLE_PROBED;
    if (pipeline->nodes && entry->finding == FINDING_EXACT && entry->activity != ACTIVITY_PAGE_FAULT &&
        !(probe & (SAMPLE_DATA_HIT | SAMPLE_PAGE_FAULT)))
        entry->place.node = page_nodes_find(pipeline->nodes, journal, event->pid, entry->place.address);
    /* Probes go where the time goes. */
    if (!pipeline->coverage.second_method || event->sample.taken.method != pipeline->coverage.second_method)
        probes_see(pipeline->probes, &sample);
    if (pipeline->options.budget)
        budget_see_sample(pipeline->options.budget, event, entry);
    entry->flags &= ~probe;
    if (!probe && pipeline->options.observe)
        TRY(pipeline->options.observe(pipeline->options.observer, event, &sample, error));
    if (!probe)
        journal_add(journal, ENTRY_SAMPLE, entry);
    else if (probe == SAMPLE_DATA_HIT && entry->finding == FINDING_EXACT)
        journal_add(journal, ENTRY_WATCH_HIT, entry);
    else if (probe & SAMPLE_PAGE_FAULT && entry->activity != ACTIVITY_PROFILER)
        journal_add(journal, ENTRY_PAGE_FAULT, entry);
    if (probe == SAMPLE_PAGE_FAULT && entry->finding == FINDING_EXACT && pipeline->nodes)
        journal_add(journal, ENTRY_FIRST_TOUCH, entry);
    return 0;
}

int pipeline_take(struct pipeline *pipeline, const struct event *event, struct stallmap_error *error)
{
    const struct pipeline_options *options = &pipeline->options;
    if (options->only_pid && event->pid != options->only_pid && event->kind != EVENT_LOST)
        return 0;
    coverage_see(&pipeline->coverage, event);
    if (options->budget && event->kind == EVENT_ALLOCATE)
        budget_see_block(options->budget, event);
    if (event->kind == EVENT_LOST)
        pipeline->processes.misses_mappings |=
            event->lost.what == LOSS_SAMPLES || event->lost.what == LOSS_RECORDS;
    else if (event->kind != EVENT_SAMPLE)
        processes_apply(&pipeline->processes, event);
    else if (!event->pid && options->processes.whole_machine)
        journal_note(&pipeline->journal, "Processes outside this pid namespace were left out.");
    else if (!coverage_outside_phases(&pipeline->coverage))
        TRY(take_sample(pipeline, event, error));
    return journal_status(&pipeline->journal, error);
}

static int take_from_queue(void *pipeline, const struct event *event, struct stallmap_error *error)
{
    return pipeline_take(pipeline, event, error);
}

struct event_sink pipeline_input(struct pipeline *pipeline)
{
    return event_queue_input(pipeline->queue);
}

static void close_unused_binaries(struct pipeline *pipeline, uint64_t now)
{
    if (now < pipeline->closing_due)
        return;
    pipeline->closing_due = now + CLOSING_INTERVAL;
    if (processes_close_unused(&pipeline->processes))
        namer_forget_binaries(pipeline->namer);
}

int pipeline_step(struct pipeline *pipeline, uint64_t until, struct stallmap_error *error)
{
    struct event_sink input = pipeline_input(pipeline), in_order = {take_from_queue, pipeline};
    struct tracker_progress progress = {.complete_until = UINT64_MAX};
    TRY(drain_thread_hand_over(pipeline->drain_thread, &input, error));
    TRY(probes_drain(pipeline->probes, until, &input, error));
    TRY(drain(pipeline, &input, &progress, error));
    /* Samples that the hardware still holds must be named before any later free. */
    uint64_t held = pipeline->options.source ? source_complete_until(pipeline->options.source) : UINT64_MAX;
    uint64_t delay = until != UINT64_MAX && held < until ? until - held : 0;
    if (until != UINT64_MAX)
        until = MIN(until - delay, progress.complete_until);
    drain_thread_begin(pipeline->drain_thread);
    int status = event_queue_release(pipeline->queue, until, &in_order, error);
    if (status == 0)
        status = event_queue_shrink(pipeline->queue, QUEUE_BYTES_MAX, &in_order, error);
    drain_thread_end(pipeline->drain_thread);
    TRY(status);
    if (pipeline->options.budget)
        probes_allow(pipeline->probes, budget_step(pipeline->options.budget, monotonic_now(),
                                                   probes_armings(pipeline->probes)));
    bool hurry = probes_step(pipeline->probes, until, delay);
    close_unused_binaries(pipeline, monotonic_now());
    TRY(journal_status(&pipeline->journal, error));
    return hurry || progress.busy;
}

int pipeline_total(struct pipeline *pipeline, struct totals_entry totals, struct stallmap_error *error)
{
    if (totals.final)
        processes_end(&pipeline->processes);
    coverage_total(&pipeline->coverage, &totals);
    if (pipeline->options.budget)
        budget_total(pipeline->options.budget, &pipeline->journal, &totals);
    journal_add(&pipeline->journal, ENTRY_TOTALS, &totals);
    return journal_status(&pipeline->journal, error);
}

struct journal *pipeline_journal(struct pipeline *pipeline)
{
    return &pipeline->journal;
}

void pipeline_examine_command(struct pipeline *pipeline, pid_t pid)
{
    coverage_examine_command(&pipeline->coverage, pid);
}

size_t pipeline_unwind(struct pipeline *pipeline, uint32_t pid, uint64_t ip, const struct thread_state *state,
                       struct code_address *calls, size_t capacity)
{
    const struct thread *thread = thread_get(&pipeline->processes, pid, pid);
    if (!thread)
        return 0;
    struct backtrace backtrace;
    unwind_all(thread->process, ip, state, &backtrace);
    memcpy(calls, backtrace.calls, MIN(backtrace.count, capacity) * sizeof *calls);
    return MIN(backtrace.count, capacity);
}

size_t pipeline_frames(struct pipeline *pipeline, uint32_t pid, const struct code_address *calls,
                       size_t count, struct frame *frames, size_t capacity)
{
    const struct process *process = process_find(&pipeline->processes, pid);
    return process ? namer_frames(pipeline->namer, process, calls, count, frames, capacity) : 0;
}
