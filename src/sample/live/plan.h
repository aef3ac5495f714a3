/* What a method wants opened. Planning reads /sys and /proc, and opens nothing. */
#ifndef SAMPLE_LIVE_PLAN_H
#define SAMPLE_LIVE_PLAN_H

#include "machine/cpu.h"
#include "machine/files.h"
#include "sample/source.h"

#include <linux/perf_event.h>
#include <stallmap/sampler.h>

/* What the public sampler asks for beyond a source_request. A zeroed one suits the recorder. */
struct tuning {
    bool samples_only; /* with a fixed period, and no more sideband than addresses need */
    bool second;       /* beside a session that gives the sideband, and that has locked this much: */
    size_t locked;
    uint32_t flags; /* enum stallmap_sampler_flag */
    uint64_t period;
    const int *cpus; /* the caller's: read only while opening */
    size_t cpu_count, buffer_size;
    uint32_t wakeup;
    int signal;
};

enum event_role {
    ROLE_SIDEBAND, /* maps, forks and names; never paused */
    ROLE_LEADER,   /* takes no samples, but the next event needs it as its group's leader */
    ROLE_TIMER,
    ROLE_FINE_TIMER, /* takes over while threads are short */
    ROLE_PAGE_FAULTS,
    ROLE_IBS_OP,
    ROLE_IBS_FETCH,
    ROLE_PEBS_LOADS,
    ROLE_PEBS_STORES,
    ROLE_SPE,
};

struct planned_event {
    enum event_role role;
    char name[160];
    struct perf_event_attr attr;
    id_list cpus;                       /* empty for all */
    uint64_t least_period, period_step; /* what the hardware can count */
    bool resting;                       /* stays off while the others run */
};

struct plan {
    struct source_request request;
    struct tuning tuning;
    enum stallmap_method method;
    struct cpu_identity cpu;          /* for hardware methods */
    uint32_t frequency;               /* 0 for a fixed event period */
    VEC(struct planned_event) events; /* the first is the sideband */
    id_list cpus;                     /* the online ones */
    size_t ring_size, aux_size;       /* wanted for each CPU */
    bool filtered;                    /* whole CPUs are sampled, and other threads' samples must be dropped */
    char caveat[96];                  /* what this machine leaves out, or "" */
};

/* -ENODEV if the machine lacks the method. plan_free is due either way. */
int plan_make(const struct source_request *request, const struct tuning *tuning, enum stallmap_method method,
              struct plan *plan, struct stallmap_error *error);
/* A plan with only the sideband, for a method to add to. */
int plan_begin(const struct source_request *request, const struct tuning *tuning, enum stallmap_method method,
               struct plan *plan, struct stallmap_error *error);
void plan_free(struct plan *plan);
void plan_describe(const struct plan *plan, FILE *out);
/* Whether the event is to be opened on that CPU, which may be -1. */
bool plan_covers(const struct plan *plan, const struct planned_event *event, int cpu);
/* The nearest period that the event can have. */
uint64_t plan_round_period(const struct planned_event *event, uint64_t period);

static inline bool takes_samples(const struct planned_event *event)
{
    return event->role > ROLE_LEADER;
}

/* For the methods. Adds an event with all that the scope implies; NULL when out of memory. */
struct planned_event *plan_add(struct plan *plan, enum event_role role, const char *name);
/* The same for an event that sysfs describes, such as "cpu/mem-loads,ldlat=30/". */
int plan_add_encoded(struct plan *plan, enum event_role role, struct planned_event **event,
                     struct stallmap_error *error, const char *format, ...) PRINTF_LIKE(5, 6);
/* Has each sample carry the user registers, and that much of the stack. */
void plan_copy_state(struct planned_event *event, uint32_t stack_size);
uint32_t plan_limit_frequency(const struct plan *plan, uint32_t wanted);
/* Settles the rate within the kernel's limit, and sizes the rings for it. */
void plan_set_frequency(struct plan *plan, uint32_t usual, size_t sample_size);
/* A frequency for the recorder, a period for the sampler. */
void plan_set_rate(const struct plan *plan, struct planned_event *event, uint32_t frequency,
                   uint64_t usual_period);

int plan_timer(struct plan *plan, struct stallmap_error *error);
int plan_page_faults(struct plan *plan, struct stallmap_error *error);
int plan_ibs(struct plan *plan, struct stallmap_error *error);
int plan_pebs(struct plan *plan, struct stallmap_error *error);
int plan_spe(struct plan *plan, struct stallmap_error *error);
bool relax_timer(struct plan *plan, int status);
bool relax_ibs(struct plan *plan, int status);
bool relax_pebs(struct plan *plan, struct planned_event *refused, int status);

#endif
