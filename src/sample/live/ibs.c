/* AMD Instruction-Based Sampling. Only the raw registers are asked for: they say more than the kernel's own
 * summary, and say it on every kernel. */
#include "sample/formats/ibs.h"
#include "base/error.h"
#include "sample/live/drain.h"

enum {
    USUAL_FREQUENCY = 4001, /* half the ops or more touch no memory */
    OP_PERIOD = 262144,
    FETCH_PERIOD = 65536,
    LEAST_OP_PERIOD = 144,
    PERIOD_STEP = 16,
    LEAST_FILTER = 128,
    MOST_FILTER = 2048,
    SAMPLE_SIZE = 160,
};

/* Older kernels ignore the bits that they do not know, so only sysfs can tell. */
static bool offers(const struct plan *plan, const char *pmu, const char *term)
{
    return machine_has(plan->request.machine, PMU_FOLDER "/%s/format/%s", pmu, term);
}

static int add_sampler(struct plan *plan, enum event_role role, const char *terms,
                       struct stallmap_error *error)
{
    bool op = role == ROLE_IBS_OP;
    const char *pmu = op ? "ibs_op" : "ibs_fetch";
    /* The hardware cannot tell the modes apart. Unless the kernel does it, we take both and drop one. */
    bool filters = !(plan->tuning.flags & STALLMAP_SAMPLER_KERNEL) && offers(plan, pmu, "swfilt");
    struct planned_event *event;
    TRY(plan_add_encoded(plan, role, &event, error, "%s/%s%s/", pmu, terms, filters ? ",swfilt=1" : ""));
    event->attr.exclude_kernel = filters;
    event->attr.sample_type |= PERF_SAMPLE_RAW;
    event->period_step = PERIOD_STEP;
    event->least_period = op ? LEAST_OP_PERIOD : PERIOD_STEP;
    plan_set_rate(plan, event, op ? plan->frequency : plan->frequency / 4, op ? OP_PERIOD : FETCH_PERIOD);
    return 0;
}

static int add_ops(struct plan *plan, struct stallmap_error *error)
{
    char terms[64] = "config=0";
    uint32_t latency = plan->request.least_latency;
    if (offers(plan, "ibs_op", "cnt_ctl"))
        snprintf(terms, sizeof terms, "cnt_ctl=%d", !(plan->tuning.flags & STALLMAP_SAMPLER_CYCLES));
    else if (!(plan->tuning.flags & STALLMAP_SAMPLER_CYCLES))
        strcpy(plan->caveat, "this CPU picks ops by cycles only");
    if (latency >= LEAST_FILTER && offers(plan, "ibs_op", "ldlat"))
        snprintf(terms + strlen(terms), sizeof terms - strlen(terms), ",ldlat=%u", MIN(latency, MOST_FILTER));
    return add_sampler(plan, ROLE_IBS_OP, terms, error);
}

static int explain_absence(const struct plan *plan, struct stallmap_error *error)
{
    if (cpu_identify(plan->request.machine).vendor != VENDOR_AMD)
        return fail(error, ENODEV, "IBS needs an AMD CPU");
    return fail(error, ENODEV,
                "the kernel shows no ibs_op PMU: virtual machines hide IBS, and some firmware turns it off");
}

int plan_ibs(struct plan *plan, struct stallmap_error *error)
{
    bool only_fetches = plan->tuning.flags & STALLMAP_SAMPLER_FETCHES;
    if (!machine_has(plan->request.machine, PMU_FOLDER "/ibs_op"))
        return explain_absence(plan, error);
    plan->cpu = cpu_identify(plan->request.machine);
    plan_set_frequency(plan, USUAL_FREQUENCY, SAMPLE_SIZE);
    if (!only_fetches)
        TRY(add_ops(plan, error));
    if (!only_fetches && !plan->request.fetches)
        return 0;
    return add_sampler(plan, ROLE_IBS_FETCH,
                       plan->tuning.flags & STALLMAP_SAMPLER_NO_JITTER ? "rand_en=0" : "rand_en=1", error);
}

/* Before Linux 6.2, IBS cannot follow a thread. */
bool relax_ibs(struct plan *plan, int status)
{
    if (status != -EINVAL || plan->filtered || plan->request.scope == SCOPE_MACHINE)
        return false;
    plan->filtered = true;
    strcpy(plan->caveat, "on whole CPUs, as this kernel requires");
    VEC_EACH (event, &plan->events) {
        if (!takes_samples(event))
            continue;
        event->attr.disabled = !event->attr.enable_on_exec;
        event->attr.inherit = event->attr.enable_on_exec = 0;
    }
    return true;
}

bool complete_ibs_sample(const struct plan *plan, bool fetch, struct perf_record *record)
{
    struct stallmap_sample *sample = &record->event.sample.taken;
    struct ibs_sample ibs = {.hardware = {.family = plan->cpu.family, .model = plan->cpu.model},
                             .fetch = fetch};
    record->event.sample.event_name = fetch ? "ibs_fetch" : NULL;
    return ibs_read_raw(record->raw, &ibs) && ibs_apply(&ibs, sample) &&
           (fetch || sample->flags & STALLMAP_SAMPLE_WRITE || sample->latency >= plan->request.least_latency);
}
