/* Takes a sample every so many events, on whole CPUs or on threads. */
#ifndef TOP_EVENT_SAMPLER_H
#define TOP_EVENT_SAMPLER_H

#include "machine/files.h"

#include <linux/perf_event.h>
#include <stallmap/events.h>

enum { TOP_EVENTS = 4 }; /* in the order of enum stallmap_top_event */

struct event_sampler_request {
    struct stallmap_events *names;
    const char *events;
    uint64_t periods[TOP_EVENTS];  /* 0 leaves the event out */
    const id_list *threads, *cpus; /* one of the two */
    uint64_t registers;            /* a mask; with it, `stack_size` bytes of stack are copied too */
    uint32_t stack_size;
};

struct event_sample {
    size_t event;
    double worth; /* in events */
    const struct perf_event_attr *attr;
    const struct perf_event_header *header;
};

struct event_sampler;

/* Fails unless the list names four events that threads cause. */
int event_sampler_check(const struct event_sampler_request *request, struct stallmap_error *error);
int event_sampler_write_plan(const struct event_sampler_request *request, enum stallmap_format format,
                             FILE *out, struct stallmap_error *error);

/* Starts at once. Fails if none of the events can be had; if any was denied, with that cause. */
int event_sampler_open(const struct event_sampler_request *request, struct event_sampler **sampler,
                       struct stallmap_error *error);
void event_sampler_close(struct event_sampler *sampler);

/* Why the event is not sampled; NULL if it is. */
const char *event_sampler_missing(const struct event_sampler *sampler, size_t event);
/* Whether its threads are still these. */
bool event_sampler_covers(const struct event_sampler *sampler, const id_list *threads);
/* How the event differs from what its name promises; NULL if it does not. */
const char *event_sampler_caveat(const struct event_sampler *sampler, size_t event);
/* Whether kernel mode had to be left out. */
bool event_sampler_is_user_only(const struct event_sampler *sampler, size_t event);
/* Whether events took turns on the counters since the last call, and if so for what share each had one. */
bool event_sampler_was_multiplexed(struct event_sampler *sampler, double shares[TOP_EVENTS]);
void event_sampler_drain(struct event_sampler *sampler,
                         void (*take)(void *context, const struct event_sample *record), void *context);

#endif
