/* Reads a hardware counter of the calling thread with no system call. */
#ifndef COUNT_USER_READ_H
#define COUNT_USER_READ_H

#include "count/set.h"

/* Adds what the architecture wants before it lets an event be read this way. */
void user_read_request(struct perf_event_attr *attr, const char *pmu);

/* False if the kernel has to be asked: it forbids such reads, or the event has no counter just now. */
bool user_read(const volatile struct perf_event_mmap_page *page, struct counter_reading *reading);

#endif
