/* What the rest of the library sees of event names. Every string and CPU list here lives as long as the
 * stallmap_events handle. */
#ifndef EVENTS_EVENTS_H
#define EVENTS_EVENTS_H

#include "machine/cpu.h"
#include "machine/files.h"

#include <linux/perf_event.h>
#include <stallmap/events.h>

/* One thing to open. An event's value is the sum of its parts' counts, each times its scale. */
struct event_part {
    struct perf_event_attr attr; /* size, type, configs and what the modifiers asked for; the rest is zero */
    const char *pmu, *source;
    const struct pmu *layout; /* for the resolver */
    const id_list *cpus;      /* never NULL; empty means any CPU */
    double scale;
    unsigned group;       /* parts with the same number above 0 go in one kernel group, led by the first */
    bool uncore;          /* open with pid -1 on each of `cpus` */
    bool hybrid;          /* one of several core types: its counter stands still on the others */
    bool per_package;     /* count it on one CPU of each package */
    bool snapshot;        /* a level: take no differences */
    bool type_is_unknown; /* the PMU is not on this machine, and the event is `missing` */
};

/* The last three are perf's duration_time, user_time and system_time, which have no parts. */
enum resolved_kind { EVENT_COUNTER, EVENT_DURATION, EVENT_USER_TIME, EVENT_SYSTEM_TIME };

struct resolved_event {
    const char *name;    /* as written, or its name= term */
    const char *unit;    /* "" for a plain count; "ns" for the clocks */
    const char *missing; /* why this machine cannot count it, or NULL. If set, open none of its parts */
    const char *note;    /* a caveat on what is counted, or NULL */
    enum resolved_kind kind;
    VEC(struct event_part) parts;
    bool privilege_given; /* it has u, k or h, so excluding the kernel is no fallback */
    bool most_precise;    /* P: precise_ip is 3; lower it until the open succeeds */
    bool weak_group;      /* W: open it alone if its group fails */
};

typedef VEC(struct resolved_event) event_list;

/* Appends the events of a list such as "cycles:u,{a,b}"; a failure appends none. A name that is known but
 * that this machine lacks is no failure: see `missing`. -ENOENT is an unknown name, -EINVAL a malformed one.
 * Group numbers are unique within `list`. */
int events_resolve(struct stallmap_events *events, const char *text, event_list *list,
                   struct stallmap_error *error);
void event_list_truncate(event_list *list, size_t count);
void event_list_free(event_list *list);

const struct stallmap_machine *events_machine(const struct stallmap_events *events);
const struct cpu_identity *events_cpu(struct stallmap_events *events);

/* A vendor's metric, in the kernel's expression format. No string is NULL. */
struct metric_definition {
    const char *name, *expression, *description;
    const char *groups; /* separated by ";" */
    const char *pmu;    /* "cpu_core" or "cpu_atom" where a hybrid CPU defines the name for each; else "" */
    const char *unit;   /* of the expression's value times `scale` */
    double scale;
};

/* The metrics of this CPU in all catalogues. Each name comes once for each `pmu`. */
int events_metrics(struct stallmap_events *events, const struct metric_definition **metrics, size_t *count,
                   struct stallmap_error *error);

/* Such as "cycles"; NULL if the event has no name that all CPUs share. */
const char *generic_event_name(uint32_t type, uint64_t config);

#endif
