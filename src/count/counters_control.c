/* Opens, starts and stops a thread's counters together with their overflow callbacks. */
#include "base/error.h"
#include "count/counters.h"

int stallmap_counters_open(const char *events, const struct stallmap_counters_options *options,
                           struct stallmap_counters **counters, struct stallmap_error *error)
{
    struct stallmap_counters *made = calloc(1, sizeof *made);
    *counters = NULL;
    if (!made)
        return fail_memory(error);
    made->opener = this_thread();
    int status = thread_events_resolve(&made->events, events, options, error);
    if (!status) {
        made->tallies = calloc(made->events.list.count, sizeof *made->tallies);
        status = made->tallies ? counters_reopen(made, NULL, error) : fail_memory(error);
    }
    if (status)
        stallmap_counters_close(made);
    else
        *counters = made;
    return status;
}

void stallmap_counters_close(struct stallmap_counters *counters)
{
    if (!counters)
        return;
    counters->running = false;
    overflows_free(counters->overflows);
    set_free(&counters->set);
    thread_events_free(&counters->events);
    free(counters->tallies);
    free(counters);
}

int stallmap_counters_start(struct stallmap_counters *counters, struct stallmap_error *error)
{
    if (!counters->set.events)
        return fail_without_set(error);
    counters->running = true;
    TRY(set_switch(&counters->set, true, error));
    return counters->overflows ? overflows_follow(counters->overflows, error) : 0;
}

int stallmap_counters_stop(struct stallmap_counters *counters, struct stallmap_error *error)
{
    counters->running = false;
    if (counters->overflows)
        TRY(overflows_follow(counters->overflows, error));
    return set_switch(&counters->set, false, error);
}
