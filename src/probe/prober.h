/* What the two users of breakpoints share: the pool, and an account of what could not be armed. */
#ifndef PROBE_PROBER_H
#define PROBE_PROBER_H

#include "probe/breakpoints.h"
#include "resolve/namer.h"

struct prober {
    struct processes *processes;
    struct breakpoints pool;
    uint64_t delay; /* by which the hardware holds all samples back, so that none can be fresher */
    bool withheld;  /* nothing may be armed for now */
    bool refused;   /* by the kernel, at some time; a note says why */
    uint64_t armings;
    unsigned threads_gone; /* before they could be armed */
};

/* Returns how many breakpoints were armed. The reason for none becomes a note in the report. */
size_t prober_arm(struct prober *prober, const struct breakpoint_request *request);

/* Allows `per_second` uses in the long run, and up to `reserve` at once. */
struct allowance {
    uint64_t spent_until;
};
bool allowance_take(struct allowance *allowance, uint64_t now, unsigned per_second, unsigned reserve);

/* What has had under 1% of the samples since it was first seen is probed far less. */
static inline bool is_minor(uint64_t own_samples, uint64_t all_samples)
{
    return own_samples * 100 < all_samples;
}

#endif
