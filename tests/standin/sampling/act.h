/* What a test tells the stand-in kernel that a thread has done. Every operation is sampled, whatever the
 * period, by each enabled event that could see it. */
#ifndef STANDIN_SAMPLING_ACT_H
#define STANDIN_SAMPLING_ACT_H

#include <stdbool.h>
#include <stdint.h>

enum act_kind {
    ACT_EXEC,
    ACT_MAPS, /* reports the process's real mappings */
    ACT_FORK,
    ACT_EXIT,
    ACT_LOAD,
    ACT_STORE,
    ACT_ARITHMETIC,
    ACT_FETCH,
};

enum served_by { BY_L1, BY_L2, BY_L3, BY_MODIFIED_PEER, BY_DRAM, BY_REMOTE_DRAM };

struct act {
    enum act_kind kind;
    uint32_t pid, tid, parent_pid, parent_tid;
    int cpu;
    unsigned count; /* operations, `stride` bytes apart; 0 means 1 */
    uint64_t ip, address, stride;
    enum served_by served_by;
    unsigned latency;
    bool tlb_miss;
    bool modifies;   /* a locked load that stores too */
    uint64_t period; /* that the kernel has chosen for a frequency; 0 for its usual one */
    /* From a running program, whose acts are sampled only as their events' periods run out. */
    uint64_t operations; /* of which this one was picked */
    uint64_t time, ticks;
    unsigned length; /* of the instruction */
};

enum { STANDIN_CPUS = 4 }; /* in two nodes; on a hybrid machine the last two are E-cores */

/* A program run by stallmap-standin writes acts to the socket that this variable names, and reads a byte
 * after each. */
#define STANDIN_SOCKET "STANDIN_SOCKET"

#endif
