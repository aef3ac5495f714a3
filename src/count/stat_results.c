/* Turns a run's readings into results for each place, and averages the runs. */
#include "base/error.h"
#include "count/stat.h"
#include "machine/tasks.h"

#include <math.h>

struct collection {
    struct stallmap_stat *stat;
    const struct stallmap_command_result *ended;
    double seconds;
    id_list places;
    struct counter_tally *tallies;       /* for each place, one for each event */
    struct stallmap_stat_result *events; /* of the place at hand */
    size_t made;                         /* results so far */
};

static int place_of(const struct stallmap_stat *stat, const struct counter *counter)
{
    return stat->per == STALLMAP_PER_THREAD ? counter->thread
                                            : place_of_cpu(&stat->topology, stat->per, counter->cpu);
}

static bool find_places(const struct stallmap_stat *stat, id_list *places)
{
    bool fits = stat->set.counters.count || vec_push(places, -1);
    VEC_EACH (counter, &stat->set.counters)
        fits &= vec_push(places, place_of(stat, counter));
    VEC_EACH (exit, &stat->exits.counts)
        fits &= vec_push(places, exit->thread);
    id_list_normalise(places);
    return fits;
}

static void add_span(struct collection *collection, int place, size_t counter, struct counter_reading span)
{
    const struct counter_set *set = &collection->stat->set;
    size_t event = set->counters.items[counter].member->event;
    size_t row = id_list_position(&collection->places, place);
    if (event != NO_EVENT)
        tally_add(&collection->tallies[row * set->events->count + event], set, counter, span);
}

static void tally_places(struct collection *collection)
{
    struct stallmap_stat *stat = collection->stat;
    const struct counter *counters = stat->set.counters.items;
    struct counter_reading *spans = stat->set.spans;
    set_cover(&stat->set, spans);
    VEC_EACH (exit, &stat->exits.counts) {
        spans[exit->counter].value -= MIN(exit->value, spans[exit->counter].value);
        add_span(collection, exit->thread, exit->counter, (struct counter_reading){.value = exit->value});
    }
    for (size_t i = 0; i < stat->set.counters.count; i++)
        add_span(collection, place_of(stat, &counters[i]), i, spans[i]);
}

static void take_clock(const struct collection *collection, enum resolved_kind kind,
                       struct stallmap_stat_result *result)
{
    const struct stallmap_command_result *ended = collection->ended;
    if (kind != EVENT_DURATION && (!ended || collection->stat->per != STALLMAP_PER_TOTAL)) {
        result->note = "it is known only for a whole command, once that has ended";
        return;
    }
    double seconds = kind == EVENT_DURATION    ? collection->seconds
                     : kind == EVENT_USER_TIME ? ended->user_seconds
                                               : ended->system_seconds;
    result->value = round(seconds * 1e9);
    result->status = STALLMAP_COUNTED;
    result->counted_share = 1;
}

static struct stallmap_stat_result event_result(const struct collection *collection, size_t index,
                                                const struct counter_tally *tally, int place)
{
    const struct stallmap_stat *stat = collection->stat;
    const struct resolved_event *event = &stat->events.items[index];
    struct stallmap_counter_info info = {.struct_size = sizeof info};
    set_describe(&stat->set, index, &info);
    struct stallmap_stat_result result = {.name = info.name,
                                          .unit = info.unit,
                                          .note = info.note,
                                          .value = NAN,
                                          .status = tally_status(tally, &stat->set.states[index])};
    if (result.status <= STALLMAP_ESTIMATED) {
        result.value =
            result.status == STALLMAP_ESTIMATED && !*info.unit ? round(tally->value) : tally->value;
        result.counted_share = tally_share(tally);
        result.user_only = info.user_only;
        if (place == stat->exits.first_thread && stat->inherit && stat->exits.incomplete)
            result.note = "the first thread's count includes threads that were still running or went unheard";
    } else if (event->kind != EVENT_COUNTER) {
        take_clock(collection, event->kind, &result);
    } else if (!stat->set.states[index].absence) {
        result.note = tally->present
                          ? "it never got a counter: count fewer events at once, run for longer, or set "
                            "kernel.nmi_watchdog to 0"
                          : "it has no counter here";
    }
    return result;
}

static const char *thread_name(const struct stallmap_stat *stat, int place)
{
    if (stat->per != STALLMAP_PER_THREAD)
        return NULL;
    const struct thread_name *known = table_find(&stat->thread_names, &place);
    return known ? known->name : exits_thread_name(&stat->exits, place);
}

/* The results outlive the run, whose set owns some of the strings. */
static bool keep_string(struct stallmap_stat *stat, const char **text)
{
    return !*text || (*text = intern(&stat->strings, *text));
}

static int add_result(struct collection *collection, struct stallmap_stat_result fresh, int place,
                      struct stallmap_error *error)
{
    struct stallmap_stat *stat = collection->stat;
    fresh.place = place;
    fresh.thread_name = thread_name(stat, place);
    if (!keep_string(stat, &fresh.note) || !keep_string(stat, &fresh.thread_name) ||
        (stat->runs == 1 && !vec_push(&stat->results, (struct stat_result){.shown = fresh})))
        return fail_memory(error);
    struct stat_result *sum =
        collection->made < stat->results.count ? &stat->results.items[collection->made++] : NULL;
    if (!sum || sum->shown.place != place || sum->shown.name != fresh.name)
        return fail(error, EAGAIN, "the CPUs or events changed between runs");
    series_add(&sum->values, fresh.value);
    double share =
        sum->shown.counted_share + (fresh.counted_share - sum->shown.counted_share) / (double)stat->runs;
    if (fresh.status > sum->shown.status)
        sum->shown = fresh;
    sum->shown.value = sum->values.mean;
    sum->shown.deviation = series_deviation(&sum->values);
    sum->shown.counted_share = share;
    return 0;
}

/* An event is left out where it has no counter, as an uncore event has on most CPUs. */
static int add_place(struct collection *collection, size_t row, struct stallmap_error *error)
{
    struct stallmap_stat *stat = collection->stat;
    int place = collection->places.items[row];
    for (size_t i = 0; i < stat->events.count; i++) {
        const struct counter_tally *tally = &collection->tallies[row * stat->events.count + i];
        collection->events[i] = event_result(collection, i, tally, place);
        if (tally->present || stat->set.states[i].absence || stat->events.items[i].kind != EVENT_COUNTER ||
            collection->places.count == 1)
            TRY(add_result(collection, collection->events[i], place, error));
    }
    if (!stat->metrics.list.count)
        return 0;
    struct machine_share share = machine_share_of(&stat->topology, stat->per, place);
    metrics_evaluate(&stat->metrics, collection->events, collection->seconds, &share);
    VEC_EACH (metric, &stat->metrics.list)
        if (metric->shown)
            TRY(add_result(collection, metric->result, place, error));
    return 0;
}

static int make_results(struct collection *collection, struct stallmap_error *error)
{
    struct stallmap_stat *stat = collection->stat;
    if (!find_places(stat, &collection->places))
        return fail_memory(error);
    collection->tallies =
        calloc(collection->places.count * stat->events.count + 1, sizeof *collection->tallies);
    collection->events = calloc(stat->events.count + 1, sizeof *collection->events);
    if (!collection->tallies || !collection->events)
        return fail_memory(error);
    tally_places(collection);
    for (size_t row = 0; row < collection->places.count; row++)
        TRY(add_place(collection, row, error));
    return 0;
}

int stat_collect(struct stallmap_stat *stat, const struct stallmap_command_result *ended,
                 struct stallmap_error *error)
{
    uint64_t now = monotonic_now();
    TRY(set_read_interval(&stat->set, error));
    struct collection collection = {
        .stat = stat, .ended = ended, .seconds = (double)(now - stat->last_read) / 1e9};
    stat->last_read = now;
    stat->time = (double)(now - stat->began) / 1e9;
    if (++stat->runs == 1) {
        stat->results.count = 0;
        stat->seconds = stat->user_seconds = stat->system_seconds = (struct series){0};
    }
    series_add(&stat->seconds, collection.seconds);
    series_add(&stat->user_seconds, ended ? ended->user_seconds : NAN);
    series_add(&stat->system_seconds, ended ? ended->system_seconds : NAN);
    int status = make_results(&collection, error);
    vec_free(&collection.places);
    free(collection.tallies);
    free(collection.events);
    return status;
}
