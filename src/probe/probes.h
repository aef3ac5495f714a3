/* Asks the live program for what samples do not tell: breakpoints give patterns and overwritten addresses,
 * watchpoints give sharers, and the kernel gives each page's node and size. */
#ifndef PROBE_PROBES_H
#define PROBE_PROBES_H

#include "resolve/namer.h"

struct probes_options {
    bool breakpoints, watchpoints, page_sizes;
    uint64_t line_size;
};

struct probes;

/* NULL when out of memory. */
struct probes *probes_new(struct processes *processes, struct probes_options options);
void probes_free(struct probes *probes);

/* Takes each sample and each of its own hits. It may mark a sample's place as presumed. */
void probes_see(struct probes *probes, struct resolved_sample *sample);
/* Delivers the hits so far as samples. */
int probes_drain(struct probes *probes, uint64_t until, const struct event_sink *sink,
                 struct stallmap_error *error);
/* How often a thread has been given breakpoints so far. */
uint64_t probes_armings(const struct probes *probes);
/* Whether new breakpoints may be set, as they may at first. */
void probes_allow(struct probes *probes, bool allowed);
/* Call after each batch of events, which were named up to `until`; UINT64_MAX ends the probing. Returns true
 * if it should be called again in a millisecond. */
bool probes_step(struct probes *probes, uint64_t until, uint64_t delay);

#endif
