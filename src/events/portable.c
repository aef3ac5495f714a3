/* The few names that mean the same on every CPU in the table of platforms. */
#include "events/platform.h"
#include "events/resolver.h"

#include <inttypes.h>

static const char *const names[PORTABLE_EVENTS][2] = {
    [FLOPS] = {"flops", "Floating-point operations"},
    [TAKEN_BRANCHES] = {"taken-branches", "Retired branches that were taken"},
    [LOCAL_DRAM] = {"local-dram", "Demand reads served by the DRAM of this NUMA node"},
    [REMOTE_DRAM] = {"remote-dram", "Demand reads served by the DRAM of another NUMA node"},
    [MEM_LOADS] = {"mem-loads", "Loads, for sampling with address and latency"},
    [MEM_STORES] = {"mem-stores", "Stores, for sampling with address"},
};

static const char *pmu_of(const struct platform *row)
{
    return row->pmu ? row->pmu : "cpu";
}

static bool is_counted(const struct event_formula *formula)
{
    return formula && formula->codes[0].weight;
}

static int add_formula(struct lookup *lookup, const struct platform *row, const struct event_formula *formula)
{
    int status = 0;
    for (size_t i = 0; formula->codes[i].weight; i++) {
        char terms[64];
        snprintf(terms, sizeof terms, "config=%" PRIu64 ",config1=%" PRIu64, formula->codes[i].config,
                 formula->codes[i].config1);
        TRY(status = lookup_add_terms(lookup, pmu_of(row), terms, formula->codes[i].weight));
    }
    if (status && !lookup->event->note)
        lookup->event->note = formula->note;
    return 0;
}

static bool has_core_type(struct lookup *lookup, const char *name)
{
    VEC_EACH (pmu, pmus_cores(lookup->events))
        if (pmu_answers_to(*pmu, name))
            return lookup_allows(lookup, name);
    return false;
}

int portable_find(struct lookup *lookup, const char *name)
{
    size_t which = 0;
    while (which < PORTABLE_EVENTS && !same_word(name, names[which][0]))
        which++;
    if (which == PORTABLE_EVENTS)
        return 0;
    const struct cpu_identity *cpu = events_cpu(lookup->events);
    const struct platform *first = platform_next(cpu, NULL);
    if (!first)
        return lookup_missing(lookup, "its code is not known for the CPU %s", cpu->id);
    for (const struct platform *row = first; row; row = platform_next(cpu, row)) {
        if (is_counted(row->events[which]))
            TRY(add_formula(lookup, row, row->events[which]));
        else if (row->pmu && has_core_type(lookup, row->pmu))
            lookup->event->note =
                keep(lookup->events, "work on %s is left out: it has no such event", row->pmu);
    }
    if (lookup->event->parts.count)
        return 1;
    const struct event_formula *nearest = is_counted(first->events[which]) ? NULL : first->events[which];
    lookup->event->note = NULL;
    return lookup_missing(lookup, "%s (%s) has no such event%s%s%s%s", first->name, cpu->id,
                          lookup->only.count ? " on " : "",
                          lookup->only.count ? lookup->only.items[0]->name : "", nearest ? "; " : "",
                          nearest ? nearest->note : "");
}

static const char *definition_of(struct stallmap_events *events, const struct event_formula *formula)
{
    const char *text = "";
    for (size_t i = 0; formula->codes[i].weight; i++) {
        text = keep(events, "%s%s", text, i ? " + " : "");
        if (formula->codes[i].weight > 1)
            text = keep(events, "%s%u * ", text, formula->codes[i].weight);
        text = keep(events, "%sconfig=0x%" PRIx64, text, formula->codes[i].config);
        if (formula->codes[i].config1)
            text = keep(events, "%s,config1=0x%" PRIx64, text, formula->codes[i].config1);
    }
    return text;
}

int portable_list(const struct listing *listing)
{
    struct stallmap_events *events = listing->events;
    for (size_t which = 0; which < PORTABLE_EVENTS; which++) {
        for (const struct platform *row = NULL; (row = platform_next(events_cpu(events), row));) {
            const struct event_formula *formula = row->events[which];
            if (!is_counted(formula))
                continue;
            const char *about = names[which][1];
            TRY(listing_offer(
                listing,
                (struct stallmap_event_info){
                    .name = names[which][0],
                    .pmu = pmu_of(row),
                    .source = "portable",
                    .description = formula->note ? keep(events, "%s; %s", about, formula->note) : about,
                    .definition = definition_of(events, formula),
                    .precise = which >= MEM_LOADS,
                    .data_address = which >= MEM_LOADS}));
        }
    }
    return 0;
}
