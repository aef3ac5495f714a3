/* What a method wants opened. Planning reads /sys and /proc, and opens nothing. */
#ifndef SAMPLE_LIVE_PLAN_H
#define SAMPLE_LIVE_PLAN_H

#include "machine/files.h"
#include "sample/source.h"

#include <linux/perf_event.h>

enum event_role {
    ROLE_SIDEBAND, /* maps, forks and names; never paused */
    ROLE_TIMER,
};

struct planned_event {
    enum event_role role;
    char name[64];
    struct perf_event_attr attr;
    id_list cpus; /* empty for all */
};

struct plan {
    struct source_request request;
    enum stallmap_method method;
    uint32_t frequency;               /* 0 for a fixed event period */
    VEC(struct planned_event) events; /* the first is the sideband */
    id_list cpus;                     /* the online ones */
    size_t ring_size;                 /* wanted for each CPU */
};

int plan_make(const struct source_request *request, enum stallmap_method method, struct plan *plan,
              struct stallmap_error *error);
void plan_free(struct plan *plan);
void plan_describe(struct plan *plan, FILE *out);
/* Asks for less after the kernel refused an event with `status`. False if there is nothing to give up. */
bool plan_relax(struct plan *plan, struct planned_event *refused, int status);

/* For the methods. Adds an event with all that the scope implies; NULL when out of memory. */
struct planned_event *plan_add(struct plan *plan, enum event_role role, const char *name);
/* Settles the rate within the kernel's limit, and sizes the rings for it. */
void plan_set_frequency(struct plan *plan, uint32_t usual, size_t sample_size);

int plan_timer(struct plan *plan, struct stallmap_error *error);

#endif
