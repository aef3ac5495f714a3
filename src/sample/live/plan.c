#include "sample/live/plan.h"

#include "base/error.h"
#include "machine/ring.h"
#include "machine/topology.h"
#include "sample/perf_record.h"

#include <stallmap/events.h>

enum {
    SECONDS_BUFFERED = 2,
    SMALLEST_RING = 1 << 20,
    LARGEST_RING = 4 << 20, /* more would push the program's data out of the caches */
    LARGEST_STACK = 32768,
    ALL_RINGS = 64 << 20, /* the kernel clears every page, so more would delay the start */
};

struct planned_event *plan_add(struct plan *plan, enum event_role role, const char *name)
{
    const struct source_request *request = &plan->request;
    bool sideband = role == ROLE_SIDEBAND, command = request->scope == SCOPE_COMMAND;
    struct planned_event event = {.role = role, .least_period = 1, .period_step = 1};
    snprintf(event.name, sizeof event.name, "%s", name);
    event.attr = (struct perf_event_attr){
        .size = sizeof event.attr,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .read_format = PERF_FORMAT_LOST,
        .disabled = command || !sideband,
        .enable_on_exec = command && (sideband || !request->start_paused),
        .inherit = command || request->scope == SCOPE_PROCESS,
        .exclude_kernel = sideband || !(plan->tuning.flags & STALLMAP_SAMPLER_KERNEL),
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .wakeup_events = plan->tuning.wakeup,
    };
    return vec_push(&plan->events, event) ? &plan->events.items[plan->events.count - 1] : NULL;
}

static int add_encoding(struct plan *plan, enum event_role role, const char *name,
                        const struct stallmap_encodings *encodings, struct planned_event **added,
                        struct stallmap_error *error)
{
    struct stallmap_encoding encoding = {.struct_size = sizeof encoding};
    if (!stallmap_encodings_get(encodings, 0, &encoding) || encoding.type < 0)
        return fail(error, ENODEV, "sysfs gives no type for %s", name);
    struct planned_event *event = *added = plan_add(plan, role, name);
    if (!event)
        return fail_memory(error);
    event->attr.type = (uint32_t)encoding.type;
    event->attr.config = encoding.config;
    event->attr.config1 = encoding.config1;
    event->attr.config2 = encoding.config2;
    for (size_t i = 0; i < encoding.cpu_count; i++)
        if (!vec_push(&event->cpus, encoding.cpus[i]))
            return fail_memory(error);
    return 0;
}

int plan_add_encoded(struct plan *plan, enum event_role role, struct planned_event **event,
                     struct stallmap_error *error, const char *format, ...)
{
    char name[sizeof(*event)->name];
    FORMAT_INTO(name, format);

    struct stallmap_events *names;
    struct stallmap_encodings *encodings = NULL;
    struct stallmap_events_options options = {.struct_size = sizeof options,
                                              .machine = plan->request.machine};
    TRY(stallmap_events_open(&options, &names, error));
    int status = stallmap_events_encode(names, name, &encodings, error);
    if (status >= 0)
        status = add_encoding(plan, role, name, encodings, event, error);
    stallmap_encodings_free(encodings);
    stallmap_events_close(names);
    return status;
}

/* A disabled event reports nothing, so these come from one of their own that outlasts pauses. */
static int add_sideband(struct plan *plan, struct stallmap_error *error)
{
    struct planned_event *event = plan_add(plan, ROLE_SIDEBAND, "dummy");
    if (!event)
        return fail_memory(error);
    struct perf_event_attr *attr = &event->attr;
    bool everything = !plan->tuning.samples_only && !plan->tuning.second;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_DUMMY;
    attr->mmap = attr->mmap2 = attr->build_id = everything || plan->method == STALLMAP_METHOD_TIMER;
    attr->mmap_data = everything;
    attr->comm = attr->comm_exec = attr->task = 1;
    return 0;
}

void plan_copy_state(struct planned_event *event, uint32_t stack_size)
{
    struct perf_event_attr *attr = &event->attr;
    attr->sample_regs_user = perf_user_registers(ARCHITECTURE_HOST);
    attr->sample_stack_user = roundup(MIN(stack_size, LARGEST_STACK), 8u);
    if (attr->sample_regs_user)
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
    if (attr->sample_stack_user)
        attr->sample_type |= PERF_SAMPLE_STACK_USER;
}

uint32_t plan_limit_frequency(const struct plan *plan, uint32_t wanted)
{
    int64_t limit =
        machine_read_number(plan->request.machine, 0, "/proc/sys/kernel/perf_event_max_sample_rate");
    return limit > 0 && wanted > limit ? (uint32_t)limit : wanted;
}

void plan_set_frequency(struct plan *plan, uint32_t usual, size_t sample_size)
{
    plan->frequency = plan_limit_frequency(plan, plan->request.frequency ? plan->request.frequency : usual);
    size_t wanted = MIN(sample_size * plan->frequency * SECONDS_BUFFERED, LARGEST_RING);
    plan->ring_size = ring_size_for(MAX(wanted, SMALLEST_RING));
    while (plan->ring_size > SMALLEST_RING / 2 && plan->ring_size * plan->cpus.count > ALL_RINGS)
        plan->ring_size /= 2;
    if (plan->tuning.buffer_size)
        plan->ring_size = ring_size_for(plan->tuning.buffer_size);
}

uint64_t plan_round_period(const struct planned_event *event, uint64_t period)
{
    period = MIN(period, INT64_MAX);
    return MAX(period - period % event->period_step, event->least_period);
}

void plan_set_rate(const struct plan *plan, struct planned_event *event, uint32_t frequency,
                   uint64_t usual_period)
{
    event->attr.sample_type |= PERF_SAMPLE_PERIOD;
    event->attr.freq = !plan->tuning.samples_only;
    if (event->attr.freq)
        event->attr.sample_freq = MAX(frequency, 1);
    else
        event->attr.sample_period =
            plan_round_period(event, plan->tuning.period ? plan->tuning.period : usual_period);
}

static bool is_among(int cpu, const int *cpus, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cpus[i] == cpu)
            return true;
    return false;
}

bool plan_covers(const struct plan *plan, const struct planned_event *event, int cpu)
{
    const struct tuning *tuning = &plan->tuning;
    if (cpu < 0)
        return true;
    if (event->cpus.count && !vec_contains(&event->cpus, cpu))
        return false;
    return !tuning->cpu_count || is_among(cpu, tuning->cpus, tuning->cpu_count) ||
           (event->role == ROLE_SIDEBAND && (event->attr.mmap || plan->filtered));
}

int plan_begin(const struct source_request *request, const struct tuning *tuning, enum stallmap_method method,
               struct plan *plan, struct stallmap_error *error)
{
    *plan = (struct plan){.request = *request, .tuning = *tuning, .method = method};
    TRY(topology_online_cpus(request->machine, &plan->cpus, error));
    for (size_t i = 0; i < tuning->cpu_count; i++)
        if (!vec_contains(&plan->cpus, tuning->cpus[i]))
            return fail(error, EINVAL, "CPU %d is not online", tuning->cpus[i]);
    return add_sideband(plan, error);
}

void plan_free(struct plan *plan)
{
    VEC_EACH (event, &plan->events)
        vec_free(&event->cpus);
    vec_free(&plan->events);
    vec_free(&plan->cpus);
}
