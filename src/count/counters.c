#include "count/counters.h"

#include "base/error.h"
#include "base/sized.h"

int thread_events_resolve(struct thread_events *events, const char *text,
                          const struct stallmap_counters_options *options, struct stallmap_error *error)
{
    TRY(sized_read(&events->options, sizeof events->options, options, error));
    if (!text || events->options.thread < 0)
        return fail(error, EINVAL, text ? "a thread id cannot be negative" : "no events were given");
    if (!events->options.names) {
        TRY(stallmap_events_open(NULL, &events->own_names, error));
        events->options.names = events->own_names;
    }
    TRY(events_resolve(events->options.names, text, &events->list, error));
    VEC_EACH (event, &events->list)
        if (event->kind != EVENT_COUNTER || (event->parts.count && event->parts.items[0].uncore))
            return fail(error, EINVAL, "%s is not an event of one thread: count it with stat", event->name);
    return 0;
}

void thread_events_free(struct thread_events *events)
{
    event_list_free(&events->list);
    stallmap_events_close(events->own_names);
}

/* A group that fills every counter opens, but never runs while the NMI watchdog holds one of them. */
static bool groups_run(struct counter_set *set)
{
    bool doubtful = false;
    VEC_EACH (counter, &set->counters)
        doubtful |= counter->may_multiplex && counter->group_size > 1;
    if (!doubtful)
        return true;
    if (set_switch(set, true, NULL) || set_switch(set, false, NULL) || set_read(set, set->now, NULL))
        return false;
    for (size_t i = 0; i < set->counters.count; i++)
        if (set->counters.items[i].group_size > 1 && set->now[i].missed && !set->now[i].running)
            return false;
    return true;
}

int thread_events_open(const struct thread_events *events, const uint64_t *periods, struct counter_set *set,
                       struct stallmap_error *error)
{
    const struct stallmap_machine *machine = events_machine(events->options.names);
    int thread = events->options.thread == gettid() ? 0 : events->options.thread;
    struct set_options options = {.threads = &(id_list){.items = &thread, .count = 1},
                                  .periods = periods,
                                  .signals = true,
                                  .packing = PACK_ALL,
                                  .inherit = events->options.inherit,
                                  .user_reads = !thread && !events->options.inherit};
    TRY(set_open(set, machine, &events->list, &options, error));
    if (set->split || !groups_run(set)) {
        set_free(set);
        options.packing = PACK_SOFTWARE;
        TRY(set_open(set, machine, &events->list, &options, error));
    }
    if (!set->counters.count && set_require_all(set, NULL) == 0)
        return fail(error, ESRCH, "there is no thread %d", thread);
    return events->options.allow_missing ? 0 : set_require_all(set, error);
}

static int open_set(struct stallmap_counters *counters, const uint64_t *periods, struct stallmap_error *error)
{
    struct counter_set *set = &counters->set;
    TRY(thread_events_open(&counters->events, periods, set, error));
    counters->plain = set->counters.count == set->events->count && set_require_all(set, NULL) == 0;
    VEC_EACH (counter, &set->counters)
        counters->plain &= counter->member->event != NO_EVENT && counter->member->part.scale == 1;
    /* A first read takes its page faults now, before they could be counted. */
    AUTO_FREE struct stallmap_count *counts = calloc(set->events->count + 1, sizeof *counts);
    if (!counts)
        return fail_memory(error);
    TRY(stallmap_counters_reset(counters, error));
    return stallmap_counters_read(counters, counts, set->events->count, error);
}

int counters_reopen(struct stallmap_counters *counters, const uint64_t *periods, struct stallmap_error *error)
{
    set_free(&counters->set);
    int status = open_set(counters, periods, error);
    if (status)
        set_free(&counters->set);
    return status;
}

/* The kernel's own reset would keep the times, and what exited descendants had counted. */
int stallmap_counters_reset(struct stallmap_counters *counters, struct stallmap_error *error)
{
    return set_read_interval(&counters->set, error);
}

static void estimate_counts(struct stallmap_counters *counters, struct stallmap_count *counts)
{
    struct counter_set *set = &counters->set;
    for (size_t i = 0; i < set->counters.count; i++)
        set->spans[i] = reading_since(set->now[i], set->before[i]);
    memset(counters->tallies, 0, set->events->count * sizeof *counters->tallies);
    set_tally(set, set->spans, counters->tallies);
    for (size_t i = 0; i < set->events->count; i++)
        counts[i] = tally_count(&counters->tallies[i], &set->states[i]);
}

int stallmap_counters_read(struct stallmap_counters *counters, struct stallmap_count *counts, size_t capacity,
                           struct stallmap_error *error)
{
    struct counter_set *set = &counters->set;
    if (!set->events)
        return fail_without_set(error);
    if (capacity < set->events->count)
        return fail(error, ERANGE, "there are %zu events, and room for %zu", set->events->count, capacity);
    TRY(set_read(set, set->now, error));
    bool exact = counters->plain;
    for (size_t i = 0; exact && i < set->counters.count; i++) {
        struct counter_reading span = reading_since(set->now[i], set->before[i]);
        counts[set->counters.items[i].member->event] =
            (struct stallmap_count){span.value, STALLMAP_COUNTED, 1};
        exact = !span.missed;
    }
    if (!exact)
        estimate_counts(counters, counts);
    return 0;
}

size_t stallmap_counters_size(const struct stallmap_counters *counters)
{
    return counters->events.list.count;
}

bool stallmap_counters_describe(const struct stallmap_counters *counters, size_t index,
                                struct stallmap_counter_info *info)
{
    if (!counters->set.events || index >= counters->set.events->count)
        return false;
    set_describe(&counters->set, index, info);
    return true;
}
