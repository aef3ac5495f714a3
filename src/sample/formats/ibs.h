/* The registers of AMD Instruction-Based Sampling, from family 10h on. */
#ifndef SAMPLE_FORMATS_IBS_H
#define SAMPLE_FORMATS_IBS_H

#include "base/cursor.h"

#include <stallmap/sample.h>

/* CPUID 8000_001B EAX, which perf's raw samples repeat. */
enum ibs_capability {
    IBS_CAN_FETCH = 1 << 1,
    IBS_CAN_OP = 1 << 2,
    IBS_CAN_COUNT_OPS = 1 << 4,
    IBS_HAS_BRANCH_TARGET = 1 << 5,
    IBS_HAS_LONG_COUNTER = 1 << 6,
    IBS_HAS_RIP_INVALID = 1 << 7,
    IBS_HAS_FUSED_BRANCH = 1 << 8,
    IBS_HAS_FETCH_EXTENDED = 1 << 9,
    IBS_HAS_DATA4 = 1 << 10,
    IBS_HAS_ZEN4 = 1 << 11,
    IBS_HAS_LATENCY_FILTER = 1 << 12,
    IBS_HAS_REMOTE_SOCKET = 1 << 16,
    IBS_HAS_PAGE_SIZE = 1 << 19,
};

struct ibs_hardware {
    unsigned family, model;
    uint32_t capabilities;
};

/* What that part normally reports, for files that do not say. */
uint32_t ibs_usual_capabilities(unsigned family, unsigned model);

/* Each sampler's registers are in the order of perf's raw data. */
enum ibs_register {
    IBS_OP_CTL,
    IBS_OP_RIP,
    IBS_OP_DATA,
    IBS_OP_DATA2,
    IBS_OP_DATA3,
    IBS_DC_LIN_AD,
    IBS_DC_PHYS_AD,
    IBS_BR_TARGET,
    IBS_OP_DATA4,
    IBS_FETCH_CTL,
    IBS_FETCH_LIN_AD,
    IBS_FETCH_PHYS_AD,
    IBS_FETCH_CTL_EXTD,
    IBS_REGISTER_COUNT,
};

struct ibs_sample {
    struct ibs_hardware hardware;
    bool fetch;
    bool unstuck; /* the driver cleared the bits of erratum 718 between samples, which perf does not */
    uint64_t registers[IBS_REGISTER_COUNT]; /* 0 where absent */
};

#define IBS_FIELD(where, lowest_bit, width) ((where) << 16 | (lowest_bit) << 8 | (width))

/* Latencies are in cycles. */
enum ibs_field {
    IBS_OP_PERIOD = IBS_FIELD(IBS_OP_CTL, 0, 16), /* put together, in ops or cycles */
    IBS_OP_L3_MISS_ONLY = IBS_FIELD(IBS_OP_CTL, 16, 1),
    IBS_OP_ENABLED = IBS_FIELD(IBS_OP_CTL, 17, 1),
    IBS_OP_TAKEN = IBS_FIELD(IBS_OP_CTL, 18, 1),
    IBS_OP_COUNTS_OPS = IBS_FIELD(IBS_OP_CTL, 19, 1),
    IBS_OP_COUNT = IBS_FIELD(IBS_OP_CTL, 32, 27),
    IBS_LATENCY_THRESHOLD = IBS_FIELD(IBS_OP_CTL, 59, 4), /* scaled to cycles */
    IBS_LATENCY_FILTERED = IBS_FIELD(IBS_OP_CTL, 63, 1),
    IBS_RIP = IBS_FIELD(IBS_OP_RIP, 0, 64),

    IBS_COMPLETION_TO_RETIRE = IBS_FIELD(IBS_OP_DATA, 0, 16),
    IBS_TAG_TO_RETIRE = IBS_FIELD(IBS_OP_DATA, 16, 16),
    IBS_BRANCH_RESYNC = IBS_FIELD(IBS_OP_DATA, 32, 1),
    IBS_RETURN_MISPREDICTED = IBS_FIELD(IBS_OP_DATA, 33, 1),
    IBS_RETURN = IBS_FIELD(IBS_OP_DATA, 34, 1),
    IBS_BRANCH_TAKEN = IBS_FIELD(IBS_OP_DATA, 35, 1),
    IBS_BRANCH_MISPREDICTED = IBS_FIELD(IBS_OP_DATA, 36, 1),
    IBS_BRANCH = IBS_FIELD(IBS_OP_DATA, 37, 1),
    IBS_RIP_INVALID = IBS_FIELD(IBS_OP_DATA, 38, 1),
    IBS_BRANCH_FUSED = IBS_FIELD(IBS_OP_DATA, 39, 1),
    IBS_MICROCODE = IBS_FIELD(IBS_OP_DATA, 40, 1),

    IBS_DATA_SOURCE = IBS_FIELD(IBS_OP_DATA2, 0, 3), /* put together; see ibs_source */
    IBS_REMOTE_NODE = IBS_FIELD(IBS_OP_DATA2, 4, 1),
    IBS_LINE_OWNED = IBS_FIELD(IBS_OP_DATA2, 5, 1), /* 0 means modified */
    IBS_STREAMING_STORE = IBS_FIELD(IBS_OP_DATA2, 8, 1),
    IBS_REMOTE_SOCKET = IBS_FIELD(IBS_OP_DATA2, 9, 1),

    IBS_LOAD = IBS_FIELD(IBS_OP_DATA3, 0, 1),
    IBS_STORE = IBS_FIELD(IBS_OP_DATA3, 1, 1),
    IBS_L1_TLB_MISS = IBS_FIELD(IBS_OP_DATA3, 2, 1),
    IBS_L2_TLB_MISS = IBS_FIELD(IBS_OP_DATA3, 3, 1),
    IBS_L1_TLB_HIT_2M = IBS_FIELD(IBS_OP_DATA3, 4, 1),
    IBS_L1_TLB_HIT_1G = IBS_FIELD(IBS_OP_DATA3, 5, 1),
    IBS_PAGE_SIZE = IBS_FIELD(IBS_OP_DATA3, 4, 2), /* in bytes; 0 for a reserved code */
    IBS_L2_TLB_HIT_2M = IBS_FIELD(IBS_OP_DATA3, 6, 1),
    IBS_L1_MISS = IBS_FIELD(IBS_OP_DATA3, 7, 1),
    IBS_MISALIGNED = IBS_FIELD(IBS_OP_DATA3, 8, 1),
    IBS_LOAD_BANK_CONFLICT = IBS_FIELD(IBS_OP_DATA3, 9, 1),
    IBS_STORE_BANK_CONFLICT = IBS_FIELD(IBS_OP_DATA3, 10, 1),
    IBS_FORWARDED = IBS_FIELD(IBS_OP_DATA3, 11, 1),
    IBS_FORWARDING_CANCELLED = IBS_FIELD(IBS_OP_DATA3, 12, 1),
    IBS_WRITE_COMBINING = IBS_FIELD(IBS_OP_DATA3, 13, 1),
    IBS_UNCACHEABLE = IBS_FIELD(IBS_OP_DATA3, 14, 1),
    IBS_LOCKED = IBS_FIELD(IBS_OP_DATA3, 15, 1),
    IBS_JOINED_FILL = IBS_FIELD(IBS_OP_DATA3, 16, 1),
    IBS_LINEAR_VALID = IBS_FIELD(IBS_OP_DATA3, 17, 1),
    IBS_PHYSICAL_VALID = IBS_FIELD(IBS_OP_DATA3, 18, 1),
    IBS_L2_TLB_HIT_1G = IBS_FIELD(IBS_OP_DATA3, 19, 1),
    IBS_L2_MISS = IBS_FIELD(IBS_OP_DATA3, 20, 1),
    IBS_SOFTWARE_PREFETCH = IBS_FIELD(IBS_OP_DATA3, 21, 1),
    IBS_WIDTH = IBS_FIELD(IBS_OP_DATA3, 22, 4), /* in bytes; 0 if unknown */
    IBS_OPEN_REQUESTS = IBS_FIELD(IBS_OP_DATA3, 26, 6),
    IBS_MISS_LATENCY = IBS_FIELD(IBS_OP_DATA3, 32, 16),
    IBS_TLB_REFILL_LATENCY = IBS_FIELD(IBS_OP_DATA3, 48, 16),
    IBS_LINEAR_ADDRESS = IBS_FIELD(IBS_DC_LIN_AD, 0, 64),
    IBS_PHYSICAL_ADDRESS = IBS_FIELD(IBS_DC_PHYS_AD, 0, 64),
    IBS_BRANCH_TARGET = IBS_FIELD(IBS_BR_TARGET, 0, 64),
    IBS_LOAD_RESYNC = IBS_FIELD(IBS_OP_DATA4, 0, 1),

    IBS_FETCH_PERIOD = IBS_FIELD(IBS_FETCH_CTL, 0, 16), /* scaled to fetches, as is the count */
    IBS_FETCH_COUNT = IBS_FIELD(IBS_FETCH_CTL, 16, 16),
    IBS_FETCH_LATENCY = IBS_FIELD(IBS_FETCH_CTL, 32, 16),
    IBS_FETCH_ENABLED = IBS_FIELD(IBS_FETCH_CTL, 48, 1),
    IBS_FETCH_TAKEN = IBS_FIELD(IBS_FETCH_CTL, 49, 1),
    IBS_FETCH_COMPLETED = IBS_FIELD(IBS_FETCH_CTL, 50, 1),
    IBS_FETCH_L1_MISS = IBS_FIELD(IBS_FETCH_CTL, 51, 1),
    IBS_FETCH_PHYSICAL_VALID = IBS_FIELD(IBS_FETCH_CTL, 52, 1),
    IBS_FETCH_PAGE_SIZE = IBS_FIELD(IBS_FETCH_CTL, 53, 2), /* in bytes; 0 for a reserved code */
    IBS_FETCH_L1_TLB_MISS = IBS_FIELD(IBS_FETCH_CTL, 55, 1),
    IBS_FETCH_L2_TLB_MISS = IBS_FIELD(IBS_FETCH_CTL, 56, 1),
    IBS_FETCH_RANDOMISED = IBS_FIELD(IBS_FETCH_CTL, 57, 1),
    IBS_FETCH_L2_MISS = IBS_FIELD(IBS_FETCH_CTL, 58, 1),
    IBS_FETCH_L3_MISS_ONLY = IBS_FIELD(IBS_FETCH_CTL, 59, 1),
    IBS_FETCH_OP_CACHE_MISS = IBS_FIELD(IBS_FETCH_CTL, 60, 1),
    IBS_FETCH_L3_MISS = IBS_FIELD(IBS_FETCH_CTL, 61, 1),
    IBS_FETCH_ADDRESS = IBS_FIELD(IBS_FETCH_LIN_AD, 0, 64),
    IBS_FETCH_PHYSICAL_ADDRESS = IBS_FIELD(IBS_FETCH_PHYS_AD, 0, 64),
    IBS_FETCH_TLB_REFILL_LATENCY = IBS_FIELD(IBS_FETCH_CTL_EXTD, 0, 16),
};

bool ibs_exists(const struct ibs_hardware *hardware, enum ibs_field field);
/* What the register holds, which is stale unless the field is valid. */
uint64_t ibs_value(const struct ibs_sample *sample, enum ibs_field field);
/* Whether an erratum makes the field wrong in this sample. */
bool ibs_spoilt(const struct ibs_sample *sample, enum ibs_field field);
/* The field exists, the bits that gate it are set, and no erratum spoils it. */
bool ibs_valid(const struct ibs_sample *sample, enum ibs_field field);

/* What IBS_DATA_SOURCE means on this hardware. */
enum ibs_source {
    IBS_SOURCE_NONE,
    IBS_SOURCE_RESERVED,
    IBS_SOURCE_L3, /* on Zen 4 and later, also a sibling core's cache */
    IBS_SOURCE_OTHER_CACHE,
    IBS_SOURCE_REMOTE_CACHE,
    IBS_SOURCE_DRAM,
    IBS_SOURCE_SLOW_DIMM,
    IBS_SOURCE_EXTENSION_MEMORY,
    IBS_SOURCE_PEER_AGENT,
    IBS_SOURCE_IO,
};
enum ibs_source ibs_source(const struct ibs_sample *sample);

/* Reads PERF_SAMPLE_RAW, without its size, into a sample whose family, model and `fetch` are set. False if
 * it is too short. */
bool ibs_read_raw(struct cursor raw, struct ibs_sample *sample);

/* Replaces all of `sample` but its time, thread, CPU and period, and its ip if the hardware's is not valid. A
 * period of cycles or fetches counts as events. False for a bogus sample, which should be dropped. */
bool ibs_apply(const struct ibs_sample *ibs, struct stallmap_sample *sample);

#endif
