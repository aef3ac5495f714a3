/* What is known about each CPU without any catalogue. */
#ifndef EVENTS_PLATFORM_H
#define EVENTS_PLATFORM_H

#include "machine/cpu.h"

/* Generations whose uncore events differ. */
enum uncore_design {
    UNCORE_UNKNOWN,
    UNCORE_SKX, /* and Cascade Lake */
    UNCORE_ICX,
    UNCORE_SPR,  /* and Emerald Rapids */
    UNCORE_GNR,  /* and the Atom servers from Sierra Forest on */
    UNCORE_ZEN1, /* to Zen 3 */
    UNCORE_ZEN4,
    UNCORE_ZEN5,
};

enum portable_event {
    FLOPS,
    TAKEN_BRANCHES,
    LOCAL_DRAM,
    REMOTE_DRAM,
    MEM_LOADS,
    MEM_STORES,
    PORTABLE_EVENTS
};

/* A weighted sum of raw events, ended by a zero weight. With none, the note says what comes closest. */
struct event_formula {
    struct {
        uint64_t config, config1;
        unsigned weight;
    } codes[6];
    const char *note;
};

struct platform {
    const char *name;
    enum cpu_vendor vendor;
    unsigned family;    /* the implementer on Arm */
    const char *models; /* hexadecimal, such as "1a 20-2f"; the part number on Arm */
    const char *libpfm; /* its table of core events */
    const struct event_formula *events[PORTABLE_EVENTS];
    const char *pmu; /* a hybrid CPU has a row for each core type */
    const char *libpfm_uncore;
    enum uncore_design uncore;
    unsigned first_stepping;
};

/* The CPU's rows, one after another; start with NULL. */
const struct platform *platform_next(const struct cpu_identity *cpu, const struct platform *previous);
enum uncore_design platform_uncore(const struct cpu_identity *cpu);
/* Whether `remote-dram` is known to count reads from the other NUMA nodes of the same socket. */
bool platform_counts_clusters(const struct cpu_identity *cpu);
/* Of family 6; `models` is spelled as in a row. */
bool is_intel_model(const struct cpu_identity *cpu, const char *models);

#endif
