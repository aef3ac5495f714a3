/* Puts execute breakpoints on hot instructions for a few hits at a time. The hits show the addresses that a
 * load overwrites, and the step from one access to the next. */
#ifndef PROBE_BURSTS_H
#define PROBE_BURSTS_H

#include "probe/prober.h"

struct bursts;

struct bursts *bursts_new(struct prober *prober);
void bursts_free(struct bursts *bursts);

/* May mark the sample's place as presumed. */
void bursts_see_sample(struct bursts *bursts, struct resolved_sample *sample);
void bursts_see_hit(struct bursts *bursts, const struct resolved_sample *hit);
/* Call after each batch of events; `seen_until` is how far they have been named. */
void bursts_step(struct bursts *bursts, uint64_t now, uint64_t seen_until);
/* At the end of a run, notes if much of it lacks a name for want of a burst. */
void bursts_account(const struct bursts *bursts);

#endif
