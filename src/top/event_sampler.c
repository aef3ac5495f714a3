#include "top/event_sampler.h"

#include "base/error.h"
#include "count/reading.h"
#include "machine/gate.h"
#include "machine/ring.h"

enum { PLAIN_RING_BYTES = 32 * 1024, STACKS_IN_RING = 31 };

struct event_sampler {
    event_list events;
    id_list threads;
    struct counter_set set;
    struct ring *rings; /* one for each counter */
};

static int resolve(const struct event_sampler_request *request, event_list *events,
                   struct stallmap_error *error)
{
    TRY(events_resolve(request->names, request->events, events, error));
    if (events->count != TOP_EVENTS)
        return fail(error, EINVAL, "name four events: remote reads, local reads, cycles and instructions");
    for (size_t i = 0; i < TOP_EVENTS; i++) {
        struct resolved_event *event = &events->items[i];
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

int event_sampler_check(const struct event_sampler_request *request, struct stallmap_error *error)
{
    event_list events = {0};
    int status = resolve(request, &events, error);
    event_list_free(&events);
    return status;
}

static int open_set(struct event_sampler *sampler, const struct event_sampler_request *request, bool dry_run,
                    struct stallmap_error *error)
{
    TRY(resolve(request, &sampler->events, error));
    struct set_options options = {
        .threads = request->threads, .cpus = request->cpus, .periods = request->periods, .dry_run = dry_run};
    return set_open(&sampler->set, events_machine(request->names), &sampler->events, &options, error);
}

int event_sampler_write_plan(const struct event_sampler_request *request, enum stallmap_format format,
                             FILE *out, struct stallmap_error *error)
{
    struct event_sampler *sampler = calloc(1, sizeof *sampler);
    int status = sampler ? open_set(sampler, request, true, error) : fail_memory(error);
    if (!status)
        status = set_write_plan(&sampler->set, format, out, error);
    event_sampler_close(sampler);
    return status;
}

static int explain_emptiness(const struct event_sampler *sampler, const struct event_sampler_request *request,
                             struct stallmap_error *error)
{
    for (size_t i = 0; i < TOP_EVENTS; i++)
        if (sampler->set.states[i].absence == STALLMAP_NOT_COUNTED)
            return set_require(&sampler->set, i, error);
    for (size_t i = TOP_EVENTS; i-- > 0;)
        if (request->periods[i])
            TRY(set_require(&sampler->set, i, error));
    return fail(error, ESRCH, "the threads have ended");
}

static int start(struct event_sampler *sampler, const struct event_sampler_request *request,
                 struct stallmap_error *error)
{
    TRY(open_set(sampler, request, false, error));
    size_t count = sampler->set.counters.count;
    if (!count)
        return explain_emptiness(sampler, request, error);
    sampler->rings = calloc(count, sizeof *sampler->rings);
    if (!sampler->rings || (request->threads &&
                            !vec_append(&sampler->threads, request->threads->items, request->threads->count)))
        return fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        int fd = sampler->set.counters.items[i].fd;
        int status = ring_map(&sampler->rings[i], fd,
                              MAX(PLAIN_RING_BYTES, (size_t)request->stack_size * STACKS_IN_RING));
        if (status < 0 || (status = gate_ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)) < 0)
            return fail_errno(error, -status, "cannot map a ring for each event (see `ulimit -l`)");
    }
    return 0;
}

int event_sampler_open(const struct event_sampler_request *request, struct event_sampler **sampler,
                       struct stallmap_error *error)
{
    *sampler = calloc(1, sizeof **sampler);
    int status = *sampler ? start(*sampler, request, error) : fail_memory(error);
    if (status) {
        event_sampler_close(*sampler);
        *sampler = NULL;
    }
    return status;
}

void event_sampler_close(struct event_sampler *sampler)
{
    if (!sampler)
        return;
    for (size_t i = 0; sampler->rings && i < sampler->set.counters.count; i++)
        ring_unmap(&sampler->rings[i]);
    set_free(&sampler->set);
    event_list_free(&sampler->events);
    vec_free(&sampler->threads);
    free(sampler->rings);
    free(sampler);
}

const char *event_sampler_missing(const struct event_sampler *sampler, size_t event)
{
    return sampler->set.states[event].why;
}

const char *event_sampler_caveat(const struct event_sampler *sampler, size_t event)
{
    return sampler->events.items[event].note;
}

bool event_sampler_is_user_only(const struct event_sampler *sampler, size_t event)
{
    return sampler->set.states[event].user_only;
}

bool event_sampler_covers(const struct event_sampler *sampler, const id_list *threads)
{
    return threads->count == sampler->threads.count &&
           (!threads->count ||
            memcmp(threads->items, sampler->threads.items, threads->count * sizeof(int)) == 0);
}

bool event_sampler_was_multiplexed(struct event_sampler *sampler, double shares[TOP_EVENTS])
{
    struct counter_tally tallies[TOP_EVENTS] = {0};
    if (set_read_interval(&sampler->set, NULL) < 0)
        return false;
    set_tally(&sampler->set, sampler->set.spans, tallies);
    bool inexact = false;
    for (size_t i = 0; i < TOP_EVENTS; i++) {
        inexact |= tallies[i].inexact;
        shares[i] = tally_share(&tallies[i]);
    }
    return inexact;
}

void event_sampler_drain(struct event_sampler *sampler,
                         void (*take)(void *context, const struct event_sample *record), void *context)
{
    for (size_t i = 0; sampler && i < sampler->set.counters.count; i++) {
        const struct member *member = sampler->set.counters.items[i].member;
        struct event_sample record = {.event = member->event,
                                      .worth = (double)member->part.attr.sample_period * member->part.scale,
                                      .attr = &member->part.attr};
        while ((record.header = ring_next(&sampler->rings[i])))
            if (record.event != NO_EVENT)
                take(context, &record);
    }
}
