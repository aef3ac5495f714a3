#include "probe/probes.h"

#include "probe/bursts.h"
#include "probe/huge_pages.h"
#include "probe/watches.h"

enum { USUAL_LINE_SIZE = 64 };

struct probes {
    struct probes_options options;
    struct prober prober;
    struct bursts *bursts;
    struct watches *watches;
    struct huge_pages huge_pages;
};

struct probes *probes_new(struct processes *processes, struct probes_options options)
{
    struct probes *probes = malloc(sizeof *probes);
    if (!probes)
        return NULL;
    *probes = (struct probes){
        options, {.processes = processes}, .huge_pages = huge_pages_start(processes->journal)};
    if ((!options.breakpoints || (probes->bursts = bursts_new(&probes->prober))) &&
        (!options.watchpoints ||
         (probes->watches = watches_new(&probes->prober, MAX(options.line_size, USUAL_LINE_SIZE)))))
        return probes;
    probes_free(probes);
    return NULL;
}

void probes_free(struct probes *probes)
{
    if (!probes)
        return;
    breakpoints_release(&probes->prober.pool);
    bursts_free(probes->bursts);
    watches_free(probes->watches);
    huge_pages_free(&probes->huge_pages);
    free(probes);
}

void probes_see(struct probes *probes, struct resolved_sample *sample)
{
    uint32_t flags = sample->entry.flags;
    if (flags & SAMPLE_DATA_HIT)
        watches_see_hit(probes->watches, sample);
    else if (flags & SAMPLE_CODE_HIT)
        bursts_see_hit(probes->bursts, sample);
    if (flags & (SAMPLE_PROBED | STALLMAP_SAMPLE_FETCH | STALLMAP_SAMPLE_KERNEL))
        return;
    if (probes->options.page_sizes)
        huge_pages_see(&probes->huge_pages, sample);
    if (probes->bursts)
        bursts_see_sample(probes->bursts, sample);
    if (probes->watches)
        watches_see_sample(probes->watches, sample);
}

int probes_drain(struct probes *probes, uint64_t until, const struct event_sink *sink,
                 struct stallmap_error *error)
{
    return breakpoints_drain(&probes->prober.pool, until, sink, error);
}

uint64_t probes_armings(const struct probes *probes)
{
    return probes->prober.armings;
}

void probes_allow(struct probes *probes, bool allowed)
{
    probes->prober.withheld = !allowed;
}

bool probes_step(struct probes *probes, uint64_t until, uint64_t delay)
{
    probes->prober.delay = delay;
    if (probes->bursts)
        bursts_step(probes->bursts, monotonic_now(), until);
    if (until == UINT64_MAX) {
        if (probes->bursts)
            bursts_account(probes->bursts);
        if (probes->watches)
            watches_account(probes->watches);
        return false;
    }
    bool hurry = probes->watches && watches_step(probes->watches, monotonic_now());
    huge_pages_step(&probes->huge_pages, monotonic_now());
    return hurry;
}
