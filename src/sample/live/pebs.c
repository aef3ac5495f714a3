/* Intel's precise load and store events, as sysfs describes them for each type of core. */
#include "base/error.h"
#include "sample/live/drain.h"

enum {
    USUAL_FREQUENCY = 4001,
    USUAL_LATENCY = 30, /* leaves out hits in L1 and L2 */
    LEAST_LATENCY = 3,
    MOST_LATENCY = UINT16_MAX,
    LOAD_PERIOD = 1009,
    STORE_PERIOD = 100003, /* every store counts, but only a few slow loads */
    PRECISION = 2,         /* 3 needs a counter that loads cannot use on Sapphire Rapids */
    SAMPLE_SIZE = 100,
};

static const char *const core_pmus[] = {"cpu", "cpu_core", "cpu_atom", "cpu_lowpower"};

static bool has_event(const struct plan *plan, const char *pmu, const char *event)
{
    return machine_has(plan->request.machine, PMU_FOLDER "/%s/events/%s", pmu, event);
}

static unsigned precision_of(const struct plan *plan, const char *pmu)
{
    int64_t most =
        machine_read_number(plan->request.machine, PRECISION, PMU_FOLDER "/%s/caps/max_precise", pmu);
    return (unsigned)MAX(0, MIN(most, PRECISION));
}

static void make_precise(const struct plan *plan, const char *pmu, struct planned_event *event)
{
    bool loads = event->role == ROLE_PEBS_LOADS;
    event->attr.precise_ip = precision_of(plan, pmu) & 3;
    event->attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
    /* Stores seldom wait. They are sampled to find the writers of shared lines. */
    plan_set_rate(plan, event, loads ? plan->frequency : plan->frequency / 4,
                  loads ? LOAD_PERIOD : STORE_PERIOD);
}

static int add_core_type(struct plan *plan, const char *pmu, struct stallmap_error *error)
{
    uint32_t latency = plan->request.least_latency ? plan->request.least_latency : USUAL_LATENCY;
    struct planned_event *event;
    if (has_event(plan, pmu, "mem-loads-aux"))
        TRY(plan_add_encoded(plan, ROLE_LEADER, &event, error, "%s/mem-loads-aux/", pmu));
    /* Between the slashes, the threshold would be OR-ed with the one that sysfs suggests. */
    TRY(plan_add_encoded(plan, ROLE_PEBS_LOADS, &event, error, "%s/mem-loads/ldlat=%u", pmu,
                         MAX(LEAST_LATENCY, MIN(latency, MOST_LATENCY))));
    make_precise(plan, pmu, event);
    if (!has_event(plan, pmu, "mem-stores")) {
        strcpy(plan->caveat, "loads only");
        return 0;
    }
    TRY(plan_add_encoded(plan, ROLE_PEBS_STORES, &event, error, "%s/mem-stores/", pmu));
    make_precise(plan, pmu, event);
    return 0;
}

static int explain_absence(const struct plan *plan, bool has_pmu, struct stallmap_error *error)
{
    if (cpu_identify(plan->request.machine).vendor != VENDOR_INTEL)
        return fail(error, ENODEV, "PEBS needs an Intel CPU");
    if (!has_pmu)
        return fail(error, ENODEV, "the kernel shows no PMU, as is usual in a virtual machine");
    return fail(error, ENODEV, "the PMU has no precise mem-loads event: most hypervisors hide PEBS");
}

int plan_pebs(struct plan *plan, struct stallmap_error *error)
{
    bool has_pmu = false;
    plan_set_frequency(plan, USUAL_FREQUENCY, SAMPLE_SIZE);
    for (const char *const *pmu = core_pmus; pmu < core_pmus + COUNT_OF(core_pmus); pmu++) {
        if (!machine_has(plan->request.machine, PMU_FOLDER "/%s", *pmu))
            continue;
        has_pmu = true;
        if (has_event(plan, *pmu, "mem-loads") && precision_of(plan, *pmu))
            TRY(add_core_type(plan, *pmu, error));
        else
            snprintf(plan->caveat, sizeof plan->caveat, "not on the %s cores", *pmu);
    }
    return plan->events.count > 1 ? 0 : explain_absence(plan, has_pmu, error);
}

static void remove_event(struct plan *plan, struct planned_event *event)
{
    const struct planned_event *end = plan->events.items + plan->events.count--;
    vec_free(&event->cpus);
    memmove(event, event + 1, (size_t)(end - event - 1) * sizeof *event);
}

bool relax_pebs(struct plan *plan, struct planned_event *refused, int status)
{
    if (status != -EOPNOTSUPP && status != -EINVAL)
        return false;
    if (refused->attr.precise_ip > 1) {
        refused->attr.precise_ip = 1;
        return true;
    }
    if (refused->role != ROLE_PEBS_STORES)
        return false;
    remove_event(plan, refused);
    strcpy(plan->caveat, "loads only");
    return true;
}

/* The period of loads counts only those that the hardware chose to follow, and that of stores counts all. So
 * the two are separate events, whose weights are never added. */
void complete_pebs_sample(bool store, struct perf_record *record)
{
    record->event.sample.taken.method = STALLMAP_METHOD_PEBS;
    record->event.sample.event_name = store ? "mem-stores" : "mem-loads";
}
