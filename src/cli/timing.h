/* For the commands that work in intervals. */
#ifndef CLI_TIMING_H
#define CLI_TIMING_H

#include "cli.h"

#include <time.h>

static inline double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
