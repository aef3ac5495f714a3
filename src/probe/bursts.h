/* Puts execute breakpoints on hot instructions for a few hits at a time. The hits show the addresses that a
 * load overwrites, and the step from one access to the next. */
#ifndef PROBE_BURSTS_H
#define PROBE_BURSTS_H

#include "probe/prober.h"

struct bursts;

struct bursts *bursts_new(struct prober *prober);
void bursts_free(struct bursts *bursts);

/* May mark the sample's place as presumed. */
int bursts_see_sample(struct bursts *bursts, struct sighting *sample, struct stallmap_error *error);
int bursts_see_hit(struct bursts *bursts, const struct sighting *hit, struct stallmap_error *error);
/* Call after each batch of events; `seen_until` is how far they have been named. */
int bursts_step(struct bursts *bursts, uint64_t now, uint64_t seen_until, struct stallmap_error *error);

#endif
