/* For code that knows an event only by its numbers. */
#ifndef EVENTS_GENERIC_H
#define EVENTS_GENERIC_H

#include <stdint.h>

/* Such as "cycles"; NULL if the event has no name that all CPUs share. */
const char *generic_event_name(uint32_t type, uint64_t config);

#endif
