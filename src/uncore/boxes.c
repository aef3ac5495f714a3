#include "uncore/boxes.h"

#include "machine/topology.h"

#include <math.h>

int boxes_open(struct boxes *boxes, const struct stallmap_machine *machine, const char *const *catalogs,
               struct stallmap_error *error)
{
    *boxes = (struct boxes){0};
    struct stallmap_events_options options = {
        .struct_size = sizeof options, .machine = machine, .catalogs = catalogs};
    return stallmap_events_open(&options, &boxes->names, error);
}

void boxes_free(struct boxes *boxes)
{
    set_free(&boxes->set);
    event_list_free(&boxes->events);
    stallmap_events_close(boxes->names);
    vec_free(&boxes->counts);
}

int boxes_try(struct boxes *boxes, const char *text, struct stallmap_error *error)
{
    size_t before = boxes->events.count;
    /* Without an error to fill, an unknown name costs no search for suggestions. */
    int status = events_resolve(boxes->names, text, &boxes->events, NULL);
    if (status < 0)
        return status == -ENOENT ? 0 : events_resolve(boxes->names, text, &boxes->events, error);
    for (size_t i = before; i < boxes->events.count; i++) {
        const struct resolved_event *event = &boxes->events.items[i];
        if (event->missing || !event->parts.count || !event->parts.items[0].uncore) {
            event_list_truncate(&boxes->events, before);
            return 0;
        }
    }
    return 1;
}

static int open_set(struct boxes *boxes, bool dry_run, struct stallmap_error *error)
{
    if (boxes->started)
        return fail(error, EBUSY, "the counters are already open");
    struct set_options options = {.packing = PACK_SOFTWARE, .dry_run = dry_run};
    boxes_stop(boxes);
    return set_open(&boxes->set, events_machine(boxes->names), &boxes->events, &options, error);
}

int boxes_write_plan(struct boxes *boxes, enum stallmap_format format, FILE *out,
                     struct stallmap_error *error)
{
    TRY(open_set(boxes, true, error));
    return set_write_plan(&boxes->set, format, out, error);
}

static int require_all(const struct boxes *boxes, struct stallmap_error *error)
{
    struct stallmap_error cause;
    int status = set_require_all(&boxes->set, &cause);
    bool denied = status == -EACCES || status == -EPERM;
    return status ? fail(error, -status, "%s%s", cause.message,
                         denied ? "; `stallmap run`, `top` and `mesh --latency` need less" : "")
                  : 0;
}

int boxes_start(struct boxes *boxes, struct stallmap_error *error)
{
    TRY(open_set(boxes, false, error));
    TRY(require_all(boxes, error));
    if (!vec_reserve(&boxes->counts, boxes->set.counters.count))
        return fail_memory(error);
    TRY(set_switch(&boxes->set, true, error));
    boxes->started = true;
    return 0;
}

void boxes_stop(struct boxes *boxes)
{
    set_free(&boxes->set);
    boxes->started = false;
}

int boxes_read(struct boxes *boxes, bool since_start, struct stallmap_error *error)
{
    if (!boxes->started)
        return fail(error, EINVAL, "start the counters before reading them");
    struct counter_set *set = &boxes->set;
    size_t count = boxes->counts.count = set->counters.count;
    if (since_start)
        memset(set->before, 0, count * sizeof *set->before);
    TRY(set_read_interval(set, error));
    double nanoseconds = 0;
    for (size_t i = 0; i < count; i++)
        nanoseconds += (double)(set->spans[i].running + set->spans[i].missed);
    boxes->seconds = count ? nanoseconds / (double)count / (double)SECOND : 0;
    set_cover(set, set->spans);
    for (size_t i = 0; i < count; i++) {
        const struct counter *counter = &set->counters.items[i];
        struct counter_tally tally = {0};
        tally_add(&tally, set, i, set->spans[i]);
        boxes->counts.items[i] = (struct box_count){.event = counter->member->event,
                                                    .pmu = counter->member->part.pmu,
                                                    .cpu = counter->cpu,
                                                    .value = tally.running > 0 ? tally.value : NAN,
                                                    .estimated = tally.inexact};
    }
    return 0;
}

int box_number(const char *pmu)
{
    const char *number = strrchr(pmu, '_');
    return number ? (int)MIN(strtoul(number + 1, NULL, 10), 1 << 20) : 0;
}

int socket_of_cpu(const struct stallmap_machine *machine, int cpu)
{
    int socket = topology_socket(machine, cpu);
    return MAX(socket, 0);
}
