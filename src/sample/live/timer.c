/* The timer method: the kernel's CPU clock, with the registers from which an address is worked out. */
#include "base/error.h"
#include "sample/live/plan.h"

enum {
    USUAL_FREQUENCY = 1009,  /* a prime, so never in step with the tick or a program's own timers */
    SHORTEST_PERIOD = 10000, /* nanoseconds: the kernel's own floor */
    SAMPLE_SIZE = 256,
    FINE_FREQUENCY = 10007,
};

static struct planned_event *add_timer(struct plan *plan, enum event_role role)
{
    struct planned_event *event = plan_add(plan, role, "cpu-clock");
    if (!event)
        return NULL;
    event->attr.type = PERF_TYPE_SOFTWARE;
    event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
    if (plan->request.kernel) {
        event->attr.exclude_kernel = 0;
        event->attr.exclude_idle = 1;
    }
    event->least_period = SHORTEST_PERIOD;
    plan_copy_state(event, plan->request.stack_size);
    return event;
}

int plan_timer(struct plan *plan, struct stallmap_error *error)
{
    struct planned_event *event = add_timer(plan, ROLE_TIMER);
    if (!event)
        return fail_memory(error);
    plan_set_frequency(plan, USUAL_FREQUENCY, SAMPLE_SIZE + event->attr.sample_stack_user);
    event->attr.sample_period =
        plan_round_period(event, plan->tuning.period ? plan->tuning.period : SECOND / plan->frequency);
    /* A running process would need descriptors for it in every thread. */
    if (plan->request.scope != SCOPE_COMMAND || plan->request.frequency || plan->tuning.samples_only)
        return 0;
    if (!(event = add_timer(plan, ROLE_FINE_TIMER)))
        return fail_memory(error);
    event->resting = true;
    event->attr.enable_on_exec = 0;
    event->attr.sample_period = SECOND / plan_limit_frequency(plan, FINE_FREQUENCY);
    return 0;
}

bool relax_timer(struct plan *plan, int status)
{
    if (!plan->request.kernel || (status != -EACCES && status != -EPERM))
        return false;
    plan->request.kernel = false;
    VEC_EACH (event, &plan->events)
        if (event->role == ROLE_TIMER || event->role == ROLE_FINE_TIMER)
            event->attr.exclude_kernel = 1;
    return true;
}
