#include "sample/live/plan.h"

#include "base/error.h"
#include "machine/ring.h"
#include "machine/topology.h"

enum {
    SECONDS_BUFFERED = 2, /* the reader may be away this long, loading debug information */
    SMALLEST_RING = 1 << 20,
    LARGEST_RING = 16 << 20,
    ALL_RINGS = 64 << 20, /* the kernel clears every page, so more would delay the start */
};

struct planned_event *plan_add(struct plan *plan, enum event_role role, const char *name)
{
    const struct source_request *request = &plan->request;
    bool sideband = role == ROLE_SIDEBAND, command = request->scope == SCOPE_COMMAND;
    struct planned_event event = {.role = role};
    snprintf(event.name, sizeof event.name, "%s", name);
    event.attr = (struct perf_event_attr){
        .size = sizeof event.attr,
        .sample_type =
            PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
        .read_format = PERF_FORMAT_LOST,
        .disabled = command || !sideband,
        .enable_on_exec = command && (sideband || !request->start_paused),
        .inherit = command || request->scope == SCOPE_PROCESS,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return vec_push(&plan->events, event) ? &plan->events.items[plan->events.count - 1] : NULL;
}

/* A disabled event reports nothing, so these come from one of their own that outlasts pauses. */
static int add_sideband(struct plan *plan, struct stallmap_error *error)
{
    struct planned_event *event = plan_add(plan, ROLE_SIDEBAND, "dummy");
    if (!event)
        return fail_memory(error);
    struct perf_event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_DUMMY;
    attr->mmap = attr->mmap2 = attr->mmap_data = attr->build_id = 1;
    attr->comm = attr->comm_exec = attr->task = 1;
    return 0;
}

void plan_set_frequency(struct plan *plan, uint32_t usual, size_t sample_size)
{
    int64_t limit =
        machine_read_number(plan->request.machine, 0, "/proc/sys/kernel/perf_event_max_sample_rate");
    plan->frequency = plan->request.frequency ? plan->request.frequency : usual;
    if (limit > 0 && plan->frequency > limit)
        plan->frequency = (uint32_t)limit;
    size_t wanted = MIN(sample_size * plan->frequency * SECONDS_BUFFERED, LARGEST_RING);
    plan->ring_size = ring_size_for(MAX(wanted, SMALLEST_RING));
    while (plan->ring_size > SMALLEST_RING / 2 && plan->ring_size * plan->cpus.count > ALL_RINGS)
        plan->ring_size /= 2;
}

int plan_make(const struct source_request *request, enum stallmap_method method, struct plan *plan,
              struct stallmap_error *error)
{
    *plan = (struct plan){.request = *request, .method = method};
    TRY(topology_online_cpus(request->machine, &plan->cpus, error));
    TRY(add_sideband(plan, error));
    if (method == STALLMAP_METHOD_TIMER)
        return plan_timer(plan, error);
    return fail(error, ENODEV, "no hardware sampler here");
}

void plan_free(struct plan *plan)
{
    VEC_EACH (event, &plan->events)
        vec_free(&event->cpus);
    vec_free(&plan->events);
    vec_free(&plan->cpus);
}

/* The sideband is opened first and suits any machine, so only the kernel's age makes it invalid. */
static bool suit_older_kernel(struct plan *plan, struct perf_event_attr *sideband)
{
    if (sideband->read_format) { /* before Linux 6.0 */
        VEC_EACH (event, &plan->events)
            event->attr.read_format = 0;
        return true;
    }
    if (!sideband->build_id) /* before 5.12 */
        return false;
    sideband->build_id = 0;
    return true;
}

bool plan_relax(struct plan *plan, struct planned_event *refused, int status)
{
    return refused->role == ROLE_SIDEBAND && status == -EINVAL && suit_older_kernel(plan, &refused->attr);
}

void plan_describe(struct plan *plan, FILE *out)
{
    VEC_EACH (event, &plan->events)
        fprintf(out, "%s: type=%u config=0x%llx period=%llu\n", event->name, event->attr.type,
                event->attr.config, event->attr.sample_period);
}
