#include "count/reading.h"

#include "base/error.h"
#include "count/user_read.h"
#include "machine/gate.h"

/* Counters that divide a thread's time start and are read one by one, so their times never add up exactly. */
static const double COVERED_ENOUGH = 0.99;

const char *stallmap_count_status_name(enum stallmap_count_status status)
{
    static const char *const names[] = {"counted", "estimated", "not counted", "not supported"};
    return (size_t)status < COUNT_OF(names) ? names[status] : "unknown";
}

static bool read_pages(const struct counter *counters, size_t count, struct counter_reading *readings)
{
    for (size_t i = 0; i < count; i++)
        if (!counters[i].page || !user_read(counters[i].page, &readings[i]))
            return false;
    return true;
}

int set_read(struct counter_set *set, struct counter_reading *readings, struct stallmap_error *error)
{
    bool has_pages = set->reader && set->reader == this_thread();
    uint64_t *words = set->buffer;
    for (size_t at = 0, count; at < set->counters.count; at += count) {
        const struct counter *counter = &set->counters.items[at];
        count = counter->reads_group ? counter->group_size : 1;
        if (has_pages && read_pages(counter, count, readings + at))
            continue;
        /* Alone, the value takes the place of the number of values. */
        size_t first_value = counter->reads_group ? GROUP_READ_HEADER : 0;
        size_t size = (GROUP_READ_HEADER + (counter->reads_group ? count : 0)) * sizeof *words;
        ssize_t length = gate_read(counter->fd, words, size);
        if (length < 0)
            return fail_errno(error, (int)-length, "cannot read the counters");
        for (size_t i = 0; i < count; i++) {
            if (length) /* else it is pinned and lost its counter */
                readings[at + i] =
                    (struct counter_reading){words[first_value + i], words[2], words[1] - words[2]};
            else
                readings[at + i].missed += SECOND;
        }
    }
    return 0;
}

int set_read_interval(struct counter_set *set, struct stallmap_error *error)
{
    TRY(set_read(set, set->now, error));
    for (size_t i = 0; i < set->counters.count; i++) {
        set->spans[i] = reading_since(set->now[i], set->before[i]);
        if (set->counters.items[i].member->part.snapshot)
            set->spans[i].value = set->now[i].value;
        set->before[i] = set->now[i];
    }
    return 0;
}

/* A time from a counter's page may be older than an earlier one from the kernel. */
static double elapsed(uint64_t difference)
{
    return (double)MAX((int64_t)difference, 0);
}

void set_cover(struct counter_set *set, const struct counter_reading *spans)
{
    for (size_t i = 0; i < set->counters.count; i++) {
        const struct counter *counter = &set->counters.items[i];
        struct coverage *family = &set->coverage[counter->family];
        if (counter->family == i)
            *family = (struct coverage){0};
        double running = elapsed(spans[i].running);
        family->enabled = MAX(family->enabled, running + elapsed(spans[i].missed));
        family->running += running * (counter->divided ? counter->member->weight : 1);
    }
}

void tally_add(struct counter_tally *tally, const struct counter_set *set, size_t counter,
               struct counter_reading span)
{
    const struct counter *source = &set->counters.items[counter];
    struct coverage time = set->coverage[source->family];
    double value = (double)span.value * source->member->part.scale;
    bool exact =
        !source->may_multiplex || time.running >= time.enabled * (source->divided ? COVERED_ENOUGH : 1);
    if (!exact && time.running > 0 && !source->member->part.snapshot)
        value *= time.enabled / time.running;
    tally->value += value;
    tally->enabled += time.enabled;
    tally->running += exact ? time.enabled : time.running;
    tally->present = true;
    tally->inexact |= !exact;
}

void set_tally(struct counter_set *set, const struct counter_reading *spans, struct counter_tally *tallies)
{
    set_cover(set, spans);
    for (size_t i = 0; i < set->counters.count; i++) {
        size_t event = set->counters.items[i].member->event;
        if (event != NO_EVENT)
            tally_add(&tallies[event], set, i, spans[i]);
    }
}

enum stallmap_count_status tally_status(const struct counter_tally *tally, const struct event_state *state)
{
    if (state->absence)
        return state->absence;
    if (!tally->present || (tally->inexact && tally->running <= 0))
        return STALLMAP_NOT_COUNTED;
    return tally->inexact ? STALLMAP_ESTIMATED : STALLMAP_COUNTED;
}

double tally_share(const struct counter_tally *tally)
{
    return tally->inexact ? tally->running / tally->enabled : tally->present;
}

struct stallmap_count tally_count(const struct counter_tally *tally, const struct event_state *state)
{
    struct stallmap_count count = {.status = tally_status(tally, state)};
    if (count.status <= STALLMAP_ESTIMATED) {
        count.value = tally->value < 0x1p64 ? (uint64_t)(tally->value + 0.5) : UINT64_MAX;
        count.counted_share = (float)tally_share(tally);
    }
    return count;
}
