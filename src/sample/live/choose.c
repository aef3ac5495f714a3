/* Goes down from the hardware samplers to the timer. */
#include "base/error.h"
#include "sample/live/session.h"

int plan_make(const struct source_request *request, const struct tuning *tuning, enum stallmap_method method,
              struct plan *plan, struct stallmap_error *error)
{
    TRY(plan_begin(request, tuning, method, plan, error));
    switch (method) {
    case STALLMAP_METHOD_TIMER:
        return plan_timer(plan, error);
    case STALLMAP_METHOD_IBS:
        return plan_ibs(plan, error);
    case STALLMAP_METHOD_PEBS:
        return plan_pebs(plan, error);
    case STALLMAP_METHOD_SPE:
        return plan_spe(plan, error);
    default:
        return fail(error, EINVAL, "the kernel's samplers are ibs, pebs, spe and timer");
    }
}

static int try_method(struct session *session, const struct source_request *request,
                      const struct tuning *tuning, enum stallmap_method method, struct stallmap_error *error)
{
    *session = (struct session){0};
    int status = plan_make(request, tuning, method, &session->plan, error);
    if (status == 0 && request->fault_frequency)
        status = plan_page_faults(&session->plan, error);
    if (status == 0 && request->dry_run)
        plan_describe(&session->plan, request->dry_run);
    else if (status == 0)
        status = session_open(session, error);
    if (status < 0)
        session_close(session);
    return status;
}

static void add_reason(struct session *session, const char *words)
{
    size_t used = strlen(session->reason);
    if (*words)
        snprintf(session->reason + used, sizeof session->reason - used, "%s%s", used ? "; " : "", words);
}

static void describe_fallback(const struct source_request *request, const struct tuning *tuning)
{
    struct session timer;
    fputs("if that is refused: ", request->dry_run);
    if (try_method(&timer, request, tuning, STALLMAP_METHOD_TIMER, NULL) == 0)
        session_close(&timer);
}

enum { WHY_SIZE = 96 };

/* If none opens, says why. */
static bool take_hardware(struct session *session, const struct source_request *request,
                          const struct tuning *tuning, char why[WHY_SIZE])
{
    snprintf(why, WHY_SIZE, "no hardware sampler here");
    for (enum stallmap_method method = STALLMAP_METHOD_IBS; method <= STALLMAP_METHOD_SPE; method++) {
        int status = try_method(session, request, tuning, method, NULL);
        if (status == 0)
            return true;
        if (status != -ENODEV)
            snprintf(why, WHY_SIZE, "%s is %s", stallmap_method_name(method),
                     status == -EACCES || status == -EPERM ? "not permitted" : "present but does not open");
    }
    return false;
}

/* `detailed` is the session that the options for hardware apply to. */
static void add_caveats(struct session *session, const struct session *detailed)
{
    const struct plan *plan = &detailed->plan;
    add_reason(session, plan->caveat);
    if (session->missed_descendants)
        add_reason(session, "not permitted in some child processes");
    if (plan->request.fetches && plan->method != STALLMAP_METHOD_IBS)
        add_reason(session, "no fetch samples without ibs");
    if (plan->request.least_latency && plan->method == STALLMAP_METHOD_TIMER)
        add_reason(session, "no latencies to filter by");
}

int session_start(struct session *session, const struct source_request *request, const struct tuning *tuning,
                  struct stallmap_error *error)
{
    char why[WHY_SIZE];
    if (request->method != STALLMAP_METHOD_AUTO) {
        TRY(try_method(session, request, tuning, request->method, error));
    } else if (take_hardware(session, request, tuning, why)) {
        if (request->dry_run)
            describe_fallback(request, tuning);
        add_reason(session, "this CPU's hardware sampler");
    } else {
        TRY(try_method(session, request, tuning, STALLMAP_METHOD_TIMER, error));
        add_reason(session, why);
    }
    add_caveats(session, session);
    return 0;
}

/* Each has rings of its own, so that neither a refusal nor a flood of hardware samples can harm the timer. */
int session_start_both(struct session *timer, struct session *second, const struct source_request *request,
                       struct stallmap_error *error)
{
    TRY(try_method(timer, request, &(struct tuning){0}, STALLMAP_METHOD_TIMER, error));
    struct source_request details = *request;
    struct tuning tuning = {.second = true};
    details.fault_frequency = 0;
    VEC_EACH (channel, &timer->channels)
        tuning.locked += channel->ring.data_size;
    char why[WHY_SIZE];
    bool both = take_hardware(second, &details, &tuning, why);
    if (!both)
        add_reason(timer, why);
    add_caveats(timer, both ? second : timer);
    return both;
}
