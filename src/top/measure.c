/* Decides what is measured, and sums the samples by process, thread and node.
 *
 * Events are sampled on every CPU if that is allowed, else on the threads of the busiest processes. Where
 * remote and local reads cannot be counted, data samplers sample the busiest processes by timer. */
#include "base/error.h"
#include "machine/tasks.h"
#include "sample/perf_record.h"
#include "top/top.h"

enum { MOST_EVENT_SAMPLERS = 32, MOST_DATA_SAMPLERS = 8, IDLE_INTERVALS_KEPT = 3 };
static const double BUSY_PERCENT = 2;

/* By enum stallmap_top_precision. */
static const struct {
    uint64_t reads, cycles;
    uint32_t frequency;
} rates[] = {{10000, 10000000, 499}, {5000, 1000000, 1999}, {100000, 100000000, 101}};

struct event_sampler_request event_sampler_request_for(const struct stallmap_top *top)
{
    uint64_t reads = rates[top->options.precision].reads, cycles = rates[top->options.precision].cycles;
    return (struct event_sampler_request){
        .names = top->names, .events = top->events, .periods = {reads, reads, cycles, cycles}};
}

bool reads_are_counted(const struct stallmap_top *top)
{
    return top->has_event[STALLMAP_TOP_REMOTE] && top->has_event[STALLMAP_TOP_LOCAL];
}

void activity_add(struct seen_events *sum, const struct seen_events *more)
{
    for (size_t i = 0; i < TOP_EVENTS; i++)
        sum->events[i] += more->events[i];
    sum->samples += more->samples;
    sum->placed += more->placed;
    sum->remote += more->remote;
}

double activity_event(const struct stallmap_top *top, const struct seen_events *seen, bool counted,
                      enum stallmap_top_event event)
{
    return counted && top->has_event[event] ? seen->events[event] : NAN;
}

double activity_remote_share(const struct stallmap_top *top, const struct seen_events *seen, bool counted)
{
    double remote = activity_event(top, seen, counted, STALLMAP_TOP_REMOTE);
    double reads = remote + activity_event(top, seen, counted, STALLMAP_TOP_LOCAL);
    return isnan(reads) ? seen->remote / seen->placed : remote / reads;
}

static struct seen_events *activity_of(struct stallmap_top *top, struct activity_key key)
{
    struct activity_row *row = table_get(&top->new_activities, &key, NULL);
    top->out_of_memory |= !row;
    return row ? &row->seen : NULL;
}

bool measure_parse_sample(struct stallmap_top *top, const struct event_sample *record,
                          struct perf_record *parsed)
{
    if (perf_record_parse(record->attr, ARCHITECTURE_HOST, record->header, record->header->size, parsed) != 1)
        return false;
    if (parsed->event.kind == EVENT_LOST)
        top->new_lost += parsed->event.lost.count;
    return parsed->event.kind == EVENT_SAMPLE;
}

static void take_record(void *context, const struct event_sample *record)
{
    struct stallmap_top *top = context;
    struct perf_record parsed;
    if (!measure_parse_sample(top, record, &parsed))
        return;
    const struct event *event = &parsed.event;
    const struct topology_cpu *cpu = topology_cpu(&top->topology, (int)event->sample.taken.cpu);
    struct seen_events *seen =
        activity_of(top, (struct activity_key){(pid_t)event->pid, (pid_t)event->tid, cpu ? cpu->node : -1});
    if (seen)
        seen->events[record->event] += record->worth;
}

static void take_sample(void *context, pid_t pid, const struct data_sample *sample)
{
    struct stallmap_top *top = context;
    struct seen_events *seen = activity_of(top, (struct activity_key){pid, sample->tid, sample->from});
    if (seen)
        activity_add(seen, &(struct seen_events){
                               .samples = 1, .placed = is_placed(sample), .remote = is_remote(sample)});
    if (pid == top->focus.pid)
        focus_keep(top, &top->focus.new_samples, sample);
}

static void learn_events(struct stallmap_top *top, const struct event_sampler *sampler)
{
    static const char *const names[] = {"RMA", "LMA", "Cycles", "Instructions"};
    top->missing_events.code = 0;
    for (size_t i = TOP_EVENTS; i-- > 0;) {
        top->has_event[i] = !event_sampler_missing(sampler, i);
        top->user_only |= top->has_event[i] && event_sampler_is_user_only(sampler, i);
        if (!top->has_event[i])
            (void)fail(&top->missing_events, ENODEV, "%s: %s", names[i], event_sampler_missing(sampler, i));
        else if (event_sampler_caveat(sampler, i))
            snprintf(top->caveats[i], sizeof top->caveats[i], "%s: %s.", names[i],
                     event_sampler_caveat(sampler, i));
    }
}

void measure_start(struct stallmap_top *top)
{
    AUTO_VEC id_list cpus = {0};
    struct event_sampler_request request = event_sampler_request_for(top);
    request.cpus = &cpus;
    if (topology_online_cpus(top->options.machine, &cpus, &top->missing_events) == 0 &&
        event_sampler_open(&request, &top->cpu_sampler, &top->missing_events) == 0) {
        top->counting = COUNTING_CPUS;
        learn_events(top, top->cpu_sampler);
    }
    /* Being denied whole CPUs says nothing of what there is, so try on ourselves. */
    struct event_sampler *trial = NULL;
    request.cpus = NULL;
    request.threads = &(id_list){.items = &(int){0}, .count = 1};
    if (!top->cpu_sampler && event_sampler_open(&request, &trial, &top->missing_events) == 0) {
        top->counting = COUNTING_THREADS;
        learn_events(top, trial);
    }
    event_sampler_close(trial);
}

int measure_drain(struct stallmap_top *top, struct stallmap_error *error)
{
    event_sampler_drain(top->cpu_sampler, take_record, top);
    VEC_EACH (pid, &top->attached) {
        struct top_process *process = find_process(top, *pid);
        if (!process)
            continue;
        event_sampler_drain(process->event_sampler, take_record, top);
        if (process->data_sampler) {
            TRY(data_sampler_drain(process->data_sampler, error));
            top->new_lost += data_sampler_take_losses(process->data_sampler);
        }
    }
    return 0;
}

/* An event that shared a counter missed samples in proportion. A `pid` of 0 stands for all. */
static void scale_multiplexed(struct stallmap_top *top, struct event_sampler *sampler, pid_t pid)
{
    double shares[TOP_EVENTS];
    if (!sampler || !event_sampler_was_multiplexed(sampler, shares))
        return;
    top->multiplexed = true;
    TABLE_EACH (struct activity_row, row, &top->activities)
        for (size_t i = 0; i < TOP_EVENTS && (!pid || row->key.pid == pid); i++)
            row->seen.events[i] = shares[i] > 0 ? row->seen.events[i] / shares[i] : NAN;
}

void measure_end_interval(struct stallmap_top *top)
{
    table_free(&top->activities);
    top->activities = top->new_activities;
    top->new_activities = TABLE_OF(struct activity_row, key);
    top->lost = top->new_lost;
    top->new_lost = 0;
    top->multiplexed = false;
    scale_multiplexed(top, top->cpu_sampler, 0);
    TABLE_EACH (struct top_process, process, &top->processes) {
        process->seen = (struct seen_events){0};
        process->counted = top->cpu_sampler || process->event_sampler;
        scale_multiplexed(top, process->event_sampler, process->task.id);
    }
    TABLE_EACH (struct activity_row, row, &top->activities) {
        struct top_process *process = find_process(top, row->key.pid);
        size_t node = node_index(top, row->key.node);
        if (process)
            activity_add(&process->seen, &row->seen);
        if (node != SIZE_MAX)
            activity_add(&top->nodes[node].seen, &row->seen);
    }
}

void measure_release(struct top_process *process)
{
    event_sampler_close(process->event_sampler);
    data_sampler_close(process->data_sampler);
    process->event_sampler = NULL;
    process->data_sampler = NULL;
}

static void note_attached(struct stallmap_top *top, const struct top_process *process)
{
    top->out_of_memory |= !vec_push(&top->attached, process->task.id);
    id_list_normalise(&top->attached);
}

void sample_data(struct stallmap_top *top, struct top_process *process, struct stallmap_error *refusal)
{
    struct data_sampler_request request = {.topology = &top->topology,
                                           .pid = process->task.id,
                                           .frequency = rates[top->options.precision].frequency,
                                           .detailed = process->task.id == top->focus.pid,
                                           .take = take_sample,
                                           .context = top};
    if (!process->data_sampler || data_sampler_is_detailed(process->data_sampler) != request.detailed) {
        data_sampler_close(process->data_sampler);
        process->refused |= data_sampler_open(&request, &process->data_sampler, refusal) < 0;
    }
    if (process->data_sampler)
        note_attached(top, process);
}

static void sample_events(struct stallmap_top *top, struct top_process *process)
{
    AUTO_VEC id_list threads = {0};
    struct event_sampler_request request = event_sampler_request_for(top);
    request.threads = &threads;
    if (list_threads(top->options.machine, process->task.id, &threads) == 0 &&
        !(process->event_sampler && event_sampler_covers(process->event_sampler, &threads))) {
        event_sampler_close(process->event_sampler);
        process->refused |= event_sampler_open(&request, &process->event_sampler, &top->refusal) < 0;
    }
    if (process->event_sampler)
        note_attached(top, process);
}

/* One that is already measured keeps its place while it is briefly idle. */
static bool is_candidate(const struct stallmap_top *top, struct top_process *process)
{
    bool busy = process->task.cpu_percent >= BUSY_PERCENT;
    process->idle_intervals = busy ? 0 : process->idle_intervals + 1;
    if (process->task.id == top->focus.pid)
        return true;
    if (process->refused || process->of_kernel || process->task.id == getpid())
        return false;
    return busy || ((process->event_sampler || process->data_sampler) &&
                    process->idle_intervals < IDLE_INTERVALS_KEPT);
}

/* Attaching costs more than staying, so those that are measured count double. */
static double priority_of(const struct top_process *process)
{
    return process->task.cpu_percent * (process->event_sampler || process->data_sampler ? 2 : 1);
}

static int by_priority(const void *a, const void *b)
{
    return COMPARE(priority_of(*(struct top_process *const *)b),
                   priority_of(*(struct top_process *const *)a));
}

int measure_choose(struct stallmap_top *top, struct stallmap_error *error)
{
    size_t event_samplers = top->counting == COUNTING_THREADS ? MOST_EVENT_SAMPLERS : 0;
    size_t data_samplers = top->topology.nodes.count > 1 && !reads_are_counted(top) ? MOST_DATA_SAMPLERS : 0;
    AUTO_VEC VEC(struct top_process *) candidates = {0};
    TABLE_EACH (struct top_process, process, &top->processes) {
        if (is_candidate(top, process))
            top->out_of_memory |= !vec_push(&candidates, process);
        else
            measure_release(process);
    }
    vec_sort(&candidates, by_priority);
    top->attached.count = 0;
    VEC_EACH (candidate, &candidates) {
        struct top_process *process = *candidate;
        bool focused = process->task.id == top->focus.pid;
        if (event_samplers || (focused && top->counting == COUNTING_THREADS)) {
            sample_events(top, process);
            event_samplers -= event_samplers && process->event_sampler;
        } else {
            event_sampler_close(process->event_sampler);
            process->event_sampler = NULL;
        }
        if (focused ? !top->focus.refusal.code : data_samplers > 0) {
            sample_data(top, process, focused ? &top->focus.refusal : &top->refusal);
            data_samplers -= !focused && process->data_sampler;
        } else {
            data_sampler_close(process->data_sampler);
            process->data_sampler = NULL;
        }
    }
    return top->out_of_memory ? fail_memory(error) : 0;
}
