/* One sample, in the same shape whichever method took it. */
#ifndef STALLMAP_SAMPLE_H
#define STALLMAP_SAMPLE_H

#include <stallmap/base.h>

enum stallmap_method {
    STALLMAP_METHOD_AUTO, /* a recorder takes the timer and hardware together, else signals; a sampler the
                             best */
    STALLMAP_METHOD_IBS,
    STALLMAP_METHOD_PEBS,
    STALLMAP_METHOD_SPE,
    STALLMAP_METHOD_TIMER,
    STALLMAP_METHOD_SIGNAL,
    STALLMAP_METHOD_EVENT, /* an imported file's samples of some other event; cannot be asked for */
};

/* What a sample's weight measures. */
enum stallmap_unit {
    STALLMAP_UNIT_EVENTS,
    STALLMAP_UNIT_CPU_TIME, /* in nanoseconds */
    STALLMAP_UNIT_OPERATIONS,
};

/* Where the data came from. */
enum stallmap_level {
    STALLMAP_LEVEL_UNKNOWN,
    STALLMAP_LEVEL_L1,
    STALLMAP_LEVEL_FILL_BUFFER,
    STALLMAP_LEVEL_L2,
    STALLMAP_LEVEL_L3,
    STALLMAP_LEVEL_PEER_CACHE, /* another core's or cluster's, on this node */
    STALLMAP_LEVEL_REMOTE_CACHE,
    STALLMAP_LEVEL_DRAM,
    STALLMAP_LEVEL_REMOTE_DRAM,
    STALLMAP_LEVEL_L4,
    STALLMAP_LEVEL_FAR_MEMORY, /* persistent or CXL */
    STALLMAP_LEVEL_UNCACHED,
    STALLMAP_LEVEL_IO,
    STALLMAP_LEVEL_MISSED_L1, /* the hardware says no more than that */
    STALLMAP_LEVEL_MISSED_L3,
};

enum stallmap_tlb {
    STALLMAP_TLB_UNKNOWN,
    STALLMAP_TLB_HIT, /* at either level */
    STALLMAP_TLB_L1_HIT,
    STALLMAP_TLB_L2_HIT,
    STALLMAP_TLB_MISS,
};

enum stallmap_sample_flag {
    STALLMAP_SAMPLE_ADDRESS = 1 << 0, /* `address` is valid */
    STALLMAP_SAMPLE_READ = 1 << 1,
    STALLMAP_SAMPLE_WRITE = 1 << 2,
    STALLMAP_SAMPLE_LOCKED = 1 << 3,
    STALLMAP_SAMPLE_LATENCY = 1 << 4,  /* `latency` is valid */
    STALLMAP_SAMPLE_HITM = 1 << 5,     /* the line was modified in another core's cache */
    STALLMAP_SAMPLE_FETCH = 1 << 6,    /* an instruction fetch: level, TLB and latency describe `ip` */
    STALLMAP_SAMPLE_KERNEL = 1 << 7,   /* taken in the kernel, and not in user mode */
    STALLMAP_SAMPLE_IP_AFTER = 1 << 8, /* `ip` is the instruction after the one that was sampled */
};

#define STALLMAP_NO_CPU UINT32_MAX

/* Only the library allocates one, so it can gain fields. */
struct stallmap_sample {
    uint64_t time; /* nanoseconds; CLOCK_MONOTONIC when taken live */
    uint64_t ip;
    uint64_t address;
    uint64_t period; /* its weight: how much of `unit` it stands for */
    uint32_t pid, tid;
    uint32_t cpu;
    uint32_t latency; /* cycles */
    uint32_t flags;   /* enum stallmap_sample_flag */
    uint16_t size;    /* bytes accessed; 0 if unknown */
    uint8_t level;    /* enum stallmap_level */
    uint8_t tlb;      /* enum stallmap_tlb */
    uint8_t unit;     /* enum stallmap_unit */
    uint8_t method;   /* enum stallmap_method */
};

/* These return NULL past the last value. */
STALLMAP_API const char *stallmap_method_name(enum stallmap_method method);
STALLMAP_API const char *stallmap_level_name(enum stallmap_level level);
STALLMAP_API const char *stallmap_tlb_name(enum stallmap_tlb tlb);

#endif
