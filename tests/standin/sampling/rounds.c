/* `top` starts no program that could tell of its operations. So before each refresh the stand-in performs
 * the loads in $STANDIN_LOADS: "PID CPU COUNT IP ADDRESS LATENCY" for each, in decimal. */
#include "standin.h"

#include <stallmap/top.h>
#include <stdlib.h>
#include <unistd.h>

enum { SETTLE_MICROSECONDS = 3000 };

int __real_stallmap_top_refresh(struct stallmap_top *top, struct stallmap_error *error);

int __wrap_stallmap_top_refresh(struct stallmap_top *top, struct stallmap_error *error)
{
    for (char *at = getenv("STANDIN_LOADS"); at && *at;) {
        struct act load = {ACT_LOAD, .served_by = BY_DRAM, .stride = 64};
        load.pid = load.tid = strtoul(at, &at, 10);
        load.cpu = (int)strtol(at, &at, 10);
        load.count = strtoul(at, &at, 10);
        load.ip = strtoull(at, &at, 10);
        load.address = strtoull(at, &at, 10);
        load.latency = strtoul(at, &at, 10);
        standin_perform(&load);
    }
    usleep(SETTLE_MICROSECONDS);
    return __real_stallmap_top_refresh(top, error);
}
