/* The CPU time that a running process or the whole machine has used. */
#ifndef RECORD_LIVE_CPU_TIME_H
#define RECORD_LIVE_CPU_TIME_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cpu_time {
    uint64_t user, system; /* nanoseconds */
    bool ended;            /* the process has exited, with all its threads */
};

/* A process counts with the children that it has waited for; pid 0 is the machine. False if it is gone. */
bool cpu_time_read(pid_t pid, struct cpu_time *time);

#endif
