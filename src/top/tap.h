/* Takes a sample every so many events, on whole CPUs or on threads. */
#ifndef TOP_TAP_H
#define TOP_TAP_H

#include "machine/files.h"

#include <linux/perf_event.h>
#include <stallmap/events.h>

enum { TAP_EVENTS = 4 }; /* in the order of enum stallmap_top_event */

struct tap_request {
    struct stallmap_events *names;
    const char *events;
    uint64_t periods[TAP_EVENTS];  /* 0 leaves the event out */
    const id_list *threads, *cpus; /* one of the two */
    uint64_t registers;            /* a mask; with it, `stack_size` bytes of stack are copied too */
    uint32_t stack_size;
};

struct tap_record {
    size_t event;
    double worth; /* in events */
    const struct perf_event_attr *attr;
    const struct perf_event_header *header;
};

struct tap;

/* Fails unless the list names four events that threads cause. */
int tap_check(const struct tap_request *request, struct stallmap_error *error);
int tap_write_plan(const struct tap_request *request, enum stallmap_format format, FILE *out,
                   struct stallmap_error *error);

/* Starts at once. Fails if none of the events can be had; if any was denied, with that cause. */
int tap_open(const struct tap_request *request, struct tap **tap, struct stallmap_error *error);
void tap_close(struct tap *tap);

/* Why the event is not sampled; NULL if it is. */
const char *tap_missing(const struct tap *tap, size_t event);
/* Whether its threads are still these. */
bool tap_covers(const struct tap *tap, const id_list *threads);
/* How the event differs from what its name promises; NULL if it does not. */
const char *tap_caveat(const struct tap *tap, size_t event);
/* Whether events took turns on the counters since the last call, and if so for what share each had one. */
bool tap_took_turns(struct tap *tap, double shares[TAP_EVENTS]);
void tap_drain(struct tap *tap, void (*take)(void *context, const struct tap_record *record), void *context);

#endif
