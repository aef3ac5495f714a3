/* Decides what is measured, and sums the samples by process, thread and node.
 *
 * Events are sampled on every CPU if that is allowed, else on the threads of the busiest processes. Where
 * remote and local reads cannot be counted, watchers sample the busiest processes by timer. */
#include "base/error.h"
#include "machine/tasks.h"
#include "sample/perf_record.h"
#include "top/top.h"

enum { MOST_SAMPLED = 32, MOST_WATCHED = 8, IDLE_INTERVALS_KEPT = 3 };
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

static void take_hit(void *context, pid_t pid, const struct hit *hit)
{
    struct stallmap_top *top = context;
    struct seen_events *seen = activity_of(top, (struct activity_key){pid, hit->tid, hit->from});
    bool placed = hit->from >= 0 && hit->home >= 0;
    if (seen)
        activity_add(seen, &(struct seen_events){
                               .samples = 1, .placed = placed, .remote = placed && hit->from != hit->home});
    if (pid == top->focus.pid)
        focus_keep(top, &top->focus.new_hits, hit);
}

static void learn_events(struct stallmap_top *top, const struct event_sampler *sampler)
{
    static const char *const names[] = {"RMA", "LMA", "Cycles", "Instructions"};
    top->lacking.code = 0;
    for (size_t i = TOP_EVENTS; i-- > 0;) {
        top->has_event[i] = !event_sampler_missing(sampler, i);
        top->user_only |= top->has_event[i] && event_sampler_is_user_only(sampler, i);
        if (!top->has_event[i])
            (void)fail(&top->lacking, ENODEV, "%s: %s", names[i], event_sampler_missing(sampler, i));
        else if (event_sampler_caveat(sampler, i))
            snprintf(top->caveats[i], sizeof top->caveats[i], "%s: %s.", names[i],
                     event_sampler_caveat(sampler, i));
    }
}

void measure_start(struct stallmap_top *top)
{
    id_list cpus = {0};
    struct event_sampler_request request = event_sampler_request_for(top);
    request.cpus = &cpus;
    if (topology_online_cpus(top->options.machine, &cpus, &top->lacking) == 0 &&
        event_sampler_open(&request, &top->cpu_sampler, &top->lacking) == 0) {
        top->counting = COUNTING_CPUS;
        learn_events(top, top->cpu_sampler);
    }
    vec_free(&cpus);
    /* Being denied whole CPUs says nothing of what there is, so try on ourselves. */
    struct event_sampler *trial = NULL;
    request.cpus = NULL;
    request.threads = &(id_list){.items = &(int){0}, .count = 1};
    if (!top->cpu_sampler && event_sampler_open(&request, &trial, &top->lacking) == 0) {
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
        event_sampler_drain(process->sampler, take_record, top);
        if (process->watcher) {
            TRY(watcher_drain(process->watcher, error));
            top->new_lost += watcher_take_losses(process->watcher);
        }
    }
    return 0;
}

/* An event that shared a counter missed samples in proportion. A `pid` of 0 stands for all. */
static void make_up_for_turns(struct stallmap_top *top, struct event_sampler *sampler, pid_t pid)
{
    double shares[TOP_EVENTS];
    if (!sampler || !event_sampler_took_turns(sampler, shares))
        return;
    top->took_turns = true;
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
    top->took_turns = false;
    make_up_for_turns(top, top->cpu_sampler, 0);
    TABLE_EACH (struct top_process, process, &top->processes) {
        process->seen = (struct seen_events){0};
        process->counted = top->cpu_sampler || process->sampler;
        make_up_for_turns(top, process->sampler, process->task.id);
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
    event_sampler_close(process->sampler);
    watcher_close(process->watcher);
    process->sampler = NULL;
    process->watcher = NULL;
}

static void note_attached(struct stallmap_top *top, const struct top_process *process)
{
    top->out_of_memory |= !vec_push(&top->attached, process->task.id);
    id_list_normalise(&top->attached);
}

void measure_watch(struct stallmap_top *top, struct top_process *process, struct stallmap_error *refusal)
{
    struct watcher_request request = {.topology = &top->topology,
                                      .pid = process->task.id,
                                      .frequency = rates[top->options.precision].frequency,
                                      .detailed = process->task.id == top->focus.pid,
                                      .take = take_hit,
                                      .context = top};
    if (!process->watcher || watcher_is_detailed(process->watcher) != request.detailed) {
        watcher_close(process->watcher);
        process->refused |= watcher_open(&request, &process->watcher, refusal) < 0;
    }
    if (process->watcher)
        note_attached(top, process);
}

static void sample_events(struct stallmap_top *top, struct top_process *process)
{
    id_list threads = {0};
    struct event_sampler_request request = event_sampler_request_for(top);
    request.threads = &threads;
    if (list_threads(top->options.machine, process->task.id, &threads) == 0 &&
        !(process->sampler && event_sampler_covers(process->sampler, &threads))) {
        event_sampler_close(process->sampler);
        process->refused |= event_sampler_open(&request, &process->sampler, &top->refusal) < 0;
    }
    vec_free(&threads);
    if (process->sampler)
        note_attached(top, process);
}

/* One that is already measured keeps its place through a short rest. */
static bool is_candidate(const struct stallmap_top *top, struct top_process *process)
{
    bool busy = process->task.cpu_percent >= BUSY_PERCENT;
    process->idle_intervals = busy ? 0 : process->idle_intervals + 1;
    if (process->task.id == top->focus.pid)
        return true;
    if (process->refused || process->of_kernel || process->task.id == getpid())
        return false;
    return busy || ((process->sampler || process->watcher) && process->idle_intervals < IDLE_INTERVALS_KEPT);
}

/* Attaching costs more than staying, so those that are measured count double. */
static double claim_of(const struct top_process *process)
{
    return process->task.cpu_percent * (process->sampler || process->watcher ? 2 : 1);
}

static int by_claim(const void *a, const void *b)
{
    return COMPARE(claim_of(*(struct top_process *const *)b), claim_of(*(struct top_process *const *)a));
}

int measure_choose(struct stallmap_top *top, struct stallmap_error *error)
{
    size_t samplers = top->counting == COUNTING_THREADS ? MOST_SAMPLED : 0;
    size_t watchers = top->topology.nodes.count > 1 && !reads_are_counted(top) ? MOST_WATCHED : 0;
    VEC(struct top_process *) candidates = {0};
    TABLE_EACH (struct top_process, process, &top->processes) {
        if (is_candidate(top, process))
            top->out_of_memory |= !vec_push(&candidates, process);
        else
            measure_release(process);
    }
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof(struct top_process *), by_claim);
    top->attached.count = 0;
    VEC_EACH (candidate, &candidates) {
        struct top_process *process = *candidate;
        bool focused = process->task.id == top->focus.pid;
        if (samplers || (focused && top->counting == COUNTING_THREADS)) {
            sample_events(top, process);
            samplers -= samplers && process->sampler;
        } else {
            event_sampler_close(process->sampler);
            process->sampler = NULL;
        }
        if (focused ? !top->focus.refusal.code : watchers > 0) {
            measure_watch(top, process, focused ? &top->focus.refusal : &top->refusal);
            watchers -= !focused && process->watcher;
        } else {
            watcher_close(process->watcher);
            process->watcher = NULL;
        }
    }
    vec_free(&candidates);
    return top->out_of_memory ? fail_memory(error) : 0;
}
