#include "record/sampler/locator.h"

#include "resolve/namer.h"

struct locator {
    struct namer *namer;
    struct stallmap_sample *located;
};

static int discard_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    (void)context, (void)kind, (void)body, (void)error;
    return 0;
}

static int take_sighting(void *context, struct sighting *sighting, struct stallmap_error *error)
{
    (void)error;
    struct stallmap_sample *sample = ((struct locator *)context)->located;
    sample->flags = sighting->entry.flags;
    sample->size = (uint16_t)sighting->entry.size;
    if (sighting->instruction)
        sample->ip = sighting->instruction;
    else if (ARCHITECTURE_HOST == ARCHITECTURE_X86_64) // NOLINT(misc-redundant-expression): differs by host
        sample->flags |= STALLMAP_SAMPLE_IP_AFTER;
    if (sighting->entry.finding == FINDING_EXACT) {
        sample->flags |= STALLMAP_SAMPLE_ADDRESS;
        sample->address = sighting->access.address;
    }
    return 0;
}

struct locator *locator_new(bool attached)
{
    struct locator *locator = calloc(1, sizeof *locator);
    if (!locator)
        return NULL;
    locator->namer = namer_new(&(struct namer_options){.architecture = ARCHITECTURE_HOST,
                                                       .sink.take = discard_entry,
                                                       .live = true,
                                                       .attached = attached,
                                                       .observe = take_sighting,
                                                       .observer = locator});
    struct run_entry run = {.method = STALLMAP_METHOD_TIMER};
    if (locator->namer && namer_begin(locator->namer, run, (struct cache_sizes){0}, NULL, 0, NULL, NULL) == 0)
        return locator;
    locator_free(locator);
    return NULL;
}

void locator_free(struct locator *locator)
{
    if (locator)
        namer_free(locator->namer);
    free(locator);
}

int locator_take(struct locator *locator, const struct event *event, struct stallmap_sample *located,
                 struct stallmap_error *error)
{
    if (event->kind == EVENT_SAMPLE)
        *located = event->sample.taken;
    locator->located = located;
    return namer_take(locator->namer, event, error);
}
