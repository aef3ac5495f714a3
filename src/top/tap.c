#include "top/tap.h"

#include "base/error.h"
#include "count/plan_write.h"
#include "count/reading.h"
#include "machine/gate.h"
#include "machine/ring.h"

enum { PLAIN_RING_BYTES = 32 * 1024, STACKS_IN_RING = 31 };

struct tap {
    event_list events;
    id_list threads;
    struct counter_set set;
    struct ring *rings; /* one for each counter */
    struct counter_reading *now, *before;
};

static int resolve(const struct tap_request *request, event_list *events, struct stallmap_error *error)
{
    TRY(events_resolve(request->names, request->events, events, error));
    if (events->count != TAP_EVENTS)
        return fail(error, EINVAL, "name four events: remote reads, local reads, cycles and instructions");
    for (size_t i = 0; i < TAP_EVENTS; i++) {
        struct event *event = &events->items[i];
        if (event->kind != EVENT_COUNTER || (event->parts.count && event->parts.items[0].uncore))
            return fail(error, EINVAL, "%s is not an event that threads cause", event->name);
        if (!request->periods[i])
            event->missing = "it was not asked for";
        VEC_EACH (part, &event->parts) {
            part->attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_CPU;
            if (request->registers)
                part->attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
            part->attr.sample_regs_user = request->registers;
            part->attr.sample_stack_user = request->stack_size;
        }
    }
    return 0;
}

int tap_check(const struct tap_request *request, struct stallmap_error *error)
{
    event_list events = {0};
    int status = resolve(request, &events, error);
    event_list_free(&events);
    return status;
}

static int open_set(struct tap *tap, const struct tap_request *request, bool dry_run,
                    struct stallmap_error *error)
{
    TRY(resolve(request, &tap->events, error));
    struct set_options options = {
        .threads = request->threads, .cpus = request->cpus, .periods = request->periods, .dry_run = dry_run};
    return set_open(&tap->set, events_machine(request->names), &tap->events, &options, error);
}

int tap_write_plan(const struct tap_request *request, enum stallmap_format format, FILE *out,
                   struct stallmap_error *error)
{
    struct tap *tap = calloc(1, sizeof *tap);
    int status = tap ? open_set(tap, request, true, error) : fail_memory(error);
    if (!status)
        status = set_write_plan(&tap->set, format, out, error);
    tap_close(tap);
    return status;
}

static int explain_emptiness(const struct tap *tap, const struct tap_request *request,
                             struct stallmap_error *error)
{
    for (size_t i = 0; i < TAP_EVENTS; i++)
        if (tap->set.states[i].absence == STALLMAP_NOT_COUNTED)
            return set_require(&tap->set, i, error);
    for (size_t i = TAP_EVENTS; i-- > 0;)
        if (request->periods[i])
            TRY(set_require(&tap->set, i, error));
    return fail(error, ESRCH, "the threads have ended");
}

static int start(struct tap *tap, const struct tap_request *request, struct stallmap_error *error)
{
    TRY(open_set(tap, request, false, error));
    size_t count = tap->set.counters.count;
    if (!count)
        return explain_emptiness(tap, request, error);
    tap->rings = calloc(count, sizeof *tap->rings);
    tap->now = calloc(2 * count, sizeof *tap->now);
    if (!tap->rings || !tap->now)
        return fail_memory(error);
    tap->before = tap->now + count;
    for (size_t i = 0; request->threads && i < request->threads->count; i++)
        if (!vec_push(&tap->threads, request->threads->items[i]))
            return fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        int fd = tap->set.counters.items[i].fd;
        int status =
            ring_map(&tap->rings[i], fd, MAX(PLAIN_RING_BYTES, (size_t)request->stack_size * STACKS_IN_RING));
        if (status < 0 || (status = gate_ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)) < 0)
            return fail_errno(error, -status, "cannot map a ring for each event (see `ulimit -l`)");
    }
    return 0;
}

int tap_open(const struct tap_request *request, struct tap **tap, struct stallmap_error *error)
{
    *tap = calloc(1, sizeof **tap);
    int status = *tap ? start(*tap, request, error) : fail_memory(error);
    if (status) {
        tap_close(*tap);
        *tap = NULL;
    }
    return status;
}

void tap_close(struct tap *tap)
{
    if (!tap)
        return;
    for (size_t i = 0; tap->rings && i < tap->set.counters.count; i++)
        ring_unmap(&tap->rings[i]);
    set_free(&tap->set);
    event_list_free(&tap->events);
    vec_free(&tap->threads);
    free(tap->rings);
    free(tap->now);
    free(tap);
}

const char *tap_missing(const struct tap *tap, size_t event)
{
    return tap->set.states[event].why;
}

const char *tap_caveat(const struct tap *tap, size_t event)
{
    return tap->events.items[event].note;
}

bool tap_covers(const struct tap *tap, const id_list *threads)
{
    return threads->count == tap->threads.count &&
           (!threads->count || memcmp(threads->items, tap->threads.items, threads->count * sizeof(int)) == 0);
}

bool tap_took_turns(struct tap *tap, double shares[TAP_EVENTS])
{
    struct counter_tally tallies[TAP_EVENTS] = {0};
    size_t count = tap->set.counters.count;
    if (set_read(&tap->set, tap->now, NULL) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        tap->before[i] = reading_since(tap->now[i], tap->before[i]);
    set_tally(&tap->set, tap->before, tallies);
    memcpy(tap->before, tap->now, count * sizeof *tap->now);
    bool inexact = false;
    for (size_t i = 0; i < TAP_EVENTS; i++) {
        inexact |= tallies[i].inexact;
        shares[i] = tally_share(&tallies[i]);
    }
    return inexact;
}

void tap_drain(struct tap *tap, void (*take)(void *context, const struct tap_record *record), void *context)
{
    for (size_t i = 0; tap && i < tap->set.counters.count; i++) {
        const struct member *member = tap->set.counters.items[i].member;
        struct tap_record record = {.event = member->event,
                                    .worth = (double)member->part.attr.sample_period * member->part.scale,
                                    .attr = &member->part.attr};
        while ((record.header = ring_next(&tap->rings[i])))
            if (record.event != NO_EVENT)
                take(context, &record);
    }
}
