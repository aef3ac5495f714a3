#include "sample/live/locator.h"

#include <stdlib.h>

struct locator {
    bool attached;
};

struct locator *locator_new(bool attached)
{
    struct locator *locator = malloc(sizeof *locator);
    if (locator)
        locator->attached = attached;
    return locator;
}

void locator_free(struct locator *locator)
{
    free(locator);
}

/* Nothing follows a process's mappings yet, so samples pass through without an address. */
int locator_take(struct locator *locator, const struct event *event, struct stallmap_sample *located,
                 struct stallmap_error *error)
{
    (void)locator, (void)error;
    if (event->kind == EVENT_SAMPLE)
        *located = event->sample.taken;
    return 0;
}
