/* Asks the kernel, now and then, how much of each sampled object lies in huge pages. */
#ifndef PROBE_HUGE_PAGES_H
#define PROBE_HUGE_PAGES_H

#include "resolve/namer.h"

struct huge_pages {
    struct journal *journal;
    struct table seen_objects; /* sampled since the last survey */
    uint64_t survey_due, survey_interval;
};

struct huge_pages huge_pages_start(struct journal *journal);
void huge_pages_free(struct huge_pages *pages);

void huge_pages_see(struct huge_pages *pages, const struct resolved_sample *sample);
void huge_pages_step(struct huge_pages *pages, uint64_t now);

#endif
