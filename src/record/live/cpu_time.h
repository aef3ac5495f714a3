/* CPU time spent so far, from /proc. */
#ifndef RECORD_LIVE_CPU_TIME_H
#define RECORD_LIVE_CPU_TIME_H

#include "base/util.h"

struct cpu_time {
    uint64_t user, system; /* nanoseconds */
    uint64_t page_faults;  /* 0 if unknown */
};

/* Of a process and its descendants, living or waited for; of the whole machine if `pid` is 0. */
bool cpu_time_read(pid_t pid, struct cpu_time *time);

#endif
