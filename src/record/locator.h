/* Gives samples that came with registers their data address, as the recorder would. */
#ifndef RECORD_LOCATOR_H
#define RECORD_LOCATOR_H

#include "record/pipeline.h"

struct locator {
    struct pipeline *pipeline; /* takes the events */
    int (*visit)(const struct stallmap_sample *sample, void *context);
    void *context;
};

/* Creates the pipeline, which the caller frees. `attached`: the processes ran before their events began. */
int locator_start(struct locator *locator, bool attached, struct stallmap_error *error);

#endif
