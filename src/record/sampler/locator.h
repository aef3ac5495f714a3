/* Gives samples that came with registers their data address, as the recorder would. */
#ifndef RECORD_SAMPLER_LOCATOR_H
#define RECORD_SAMPLER_LOCATOR_H

#include "sample/event.h"

struct locator;

/* `attached`: the processes were running before their events began. NULL when out of memory. */
struct locator *locator_new(bool attached);
void locator_free(struct locator *locator);

/* Events must come in time order. For a sample, fills `located`. */
int locator_take(struct locator *locator, const struct event *event, struct stallmap_sample *located,
                 struct stallmap_error *error);

#endif
