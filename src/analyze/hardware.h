/* What a hardware sampler's levels and latencies say. */
#ifndef ANALYZE_HARDWARE_H
#define ANALYZE_HARDWARE_H

#include "analyze/figures.h"

/* Where the accesses that waited longest were answered. */
struct data_source {
    enum stallmap_level level; /* unknown if the hardware does not say, or the samples are too few */
    double share;              /* of the accesses */
    double latency;            /* their mean; NAN if unknown */
    bool only_hits;            /* enough samples show that misses of L2 and of the TLB cost little */
};

static inline double mean_latency(const struct hardware_sums *sums)
{
    return sums->with_latency ? (double)sums->latency / (double)sums->with_latency : NAN;
}

struct data_source data_source_of(const struct hardware_sums *sums);
/* The hardware shows that no layout would make its accesses quicker. */
bool only_hits(const struct stallmap_profile *profile, const struct hardware_sums *sums,
               const struct behaviour *behaviour);
/* The sampler that gave the levels and latencies; NULL if none did. */
const struct sampler *hardware_sampler(const struct stallmap_profile *profile);

#endif
