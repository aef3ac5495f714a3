/* The timer method: the kernel's CPU clock, with the registers from which an address is worked out. */
#include "base/error.h"
#include "sample/live/plan.h"
#include "sample/perf_record.h"

enum {
    USUAL_FREQUENCY = 1009,  /* a prime, so never in step with the tick or a program's own timers */
    SHORTEST_PERIOD = 10000, /* nanoseconds: the kernel's own floor */
    SAMPLE_SIZE = 256,
    LARGEST_STACK = 32768,
};

int plan_timer(struct plan *plan, struct stallmap_error *error)
{
    struct planned_event *event = plan_add(plan, ROLE_TIMER, "cpu-clock");
    if (!event)
        return fail_memory(error);
    struct perf_event_attr *attr = &event->attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->sample_regs_user = perf_user_registers(ARCHITECTURE_HOST);
    attr->sample_stack_user = roundup(MIN(plan->request.stack_size, LARGEST_STACK), 8u);
    if (attr->sample_regs_user)
        attr->sample_type |= PERF_SAMPLE_REGS_USER;
    if (attr->sample_stack_user)
        attr->sample_type |= PERF_SAMPLE_STACK_USER;
    plan_set_frequency(plan, USUAL_FREQUENCY, SAMPLE_SIZE + attr->sample_stack_user);
    event->least_period = SHORTEST_PERIOD;
    attr->sample_period =
        plan_round_period(event, plan->tuning.period ? plan->tuning.period : SECOND / plan->frequency);
    return 0;
}
