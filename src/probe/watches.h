/* Watches hot cache lines from other running threads, to find partners that samples miss.
 *
 * A round has three stages, a millisecond apart: the sampled thread is watched, then the others, then the
 * sampled thread again. That brackets a partner's accesses, which is what the analysis takes as proof. */
#ifndef PROBE_WATCHES_H
#define PROBE_WATCHES_H

#include "probe/prober.h"

struct watches;

struct watches *watches_new(struct prober *prober, uint64_t line_size);
void watches_free(struct watches *watches);

void watches_see_sample(struct watches *watches, const struct resolved_sample *sample);
void watches_see_hit(struct watches *watches, const struct resolved_sample *hit);
/* Call after each batch of events. Returns true if it should be called again in a millisecond. */
bool watches_step(struct watches *watches, uint64_t now);
/* Notes which threads were never watched. */
void watches_account(struct watches *watches);

#endif
