#include "record/locator.h"

static int visit_located(void *context, const struct event *event, const struct resolved_sample *resolved,
                         struct stallmap_error *error)
{
    (void)error;
    const struct locator *locator = context;
    struct stallmap_sample sample = event->sample.taken;
    sample.flags = resolved->entry.flags;
    sample.size = (uint16_t)resolved->entry.size;
    if (resolved->instruction)
        sample.ip = resolved->instruction;
    else if (ARCHITECTURE_HOST == ARCHITECTURE_X86_64) // NOLINT(misc-redundant-expression): differs by host
        sample.flags |= STALLMAP_SAMPLE_IP_AFTER;
    if (resolved->entry.finding == FINDING_EXACT) {
        sample.flags |= STALLMAP_SAMPLE_ADDRESS;
        sample.address = resolved->access.address;
    }
    return locator->visit(&sample, locator->context);
}

int locator_start(struct locator *locator, bool attached, struct stallmap_error *error)
{
    locator->pipeline = pipeline_new(
        &(struct pipeline_options){.processes = {.live = true, .attached = attached},
                                   .naming = {.architecture = ARCHITECTURE_HOST, .addresses_only = true},
                                   .observe = visit_located,
                                   .observer = locator});
    return locator->pipeline
               ? pipeline_begin(locator->pipeline, (struct run_entry){.method = STALLMAP_METHOD_TIMER}, NULL,
                                error)
               : fail_memory(error);
}
