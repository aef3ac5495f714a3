/* The names that the kernel gives in a PMU's events/ folder. */
#include "base/text.h"
#include "events/resolver.h"

#include <math.h>

static bool is_property(const char *file)
{
    return matches_any(file, (const char *[]){"*.scale", "*.unit", "*.per-pkg", "*.snapshot", NULL});
}

static char *read_alias(const struct stallmap_events *events, const struct pmu *pmu, const char *alias,
                        const char *property)
{
    return machine_read(events->machine, PMU_FOLDER "/%s/events/%s%s", pmu->name, alias, property);
}

static bool alias_has(const struct stallmap_events *events, const struct pmu *pmu, const char *alias,
                      const char *property)
{
    return machine_has(events->machine, PMU_FOLDER "/%s/events/%s%s", pmu->name, alias, property);
}

static int add_alias(struct lookup *lookup, struct pmu *pmu, const char *alias)
{
    struct stallmap_events *events = lookup->events;
    AUTO_FREE char *terms = read_alias(events, pmu, alias, "");
    if (!terms)
        return fail_errno(lookup->error, errno, "cannot read " PMU_FOLDER "/%s/events/%s", pmu->name, alias);
    AUTO_FREE char *scale_text = read_alias(events, pmu, alias, ".scale");
    AUTO_FREE char *unit = read_alias(events, pmu, alias, ".unit");
    USE_C_LOCALE();
    double scale = scale_text ? strtod(scale_text, NULL) : 1;
    if (!isnormal(scale))
        return fail(lookup->error, EINVAL, PMU_FOLDER "/%s/events/%s.scale holds '%s', which is no scale",
                    pmu->name, alias, scale_text);
    pmus_cores(events);
    pmu_describe(events, pmu);
    struct lookup here = *lookup;
    here.only = (pmu_list){.items = &pmu, .count = 1};
    TRY(lookup_add_terms(&here, pmu->name, terms, scale));
    if (unit)
        lookup->event->unit = keep(events, "%s", unit);
    if (lookup->event->parts.count) {
        struct event_part *part = &lookup->event->parts.items[lookup->event->parts.count - 1];
        part->per_package = alias_has(events, pmu, alias, ".per-pkg");
        part->snapshot = alias_has(events, pmu, alias, ".snapshot");
    }
    return 1;
}

/* Whether two PMUs are boxes or core types of one kind. */
static bool same_kind(const struct pmu *a, const struct pmu *b)
{
    size_t stem = strlen(a->name);
    const char *number = strrchr(a->name, '_');
    if (number && !number[1 + strspn(number + 1, "0123456789abcdef")])
        stem = (size_t)(number - a->name);
    char kind[256];
    snprintf(kind, sizeof kind, "%.*s", (int)stem, a->name);
    return (a->core && b->core) || pmu_answers_to(b, kind);
}

int sysfs_find(struct lookup *lookup, const char *name)
{
    const struct pmu *first = NULL;
    pmus_cores(lookup->events); /* may add models, so it comes before the walk */
    const pmu_list *pmus = lookup->only.count ? &lookup->only : pmus_all(lookup->events);
    VEC_EACH (pmu, pmus) {
        VEC_EACH (alias, pmu_aliases(lookup->events, *pmu)) {
            if (!same_word(*alias, name) || is_property(*alias))
                continue;
            if (first && !lookup->only.count && !same_kind(first, *pmu))
                return fail(lookup->error, EINVAL, "both %s and %s have such an event; write PMU/%s/",
                            first->name, (*pmu)->name, name);
            TRY(add_alias(lookup, *pmu, *alias));
            first = first ? first : *pmu;
        }
    }
    return first != NULL;
}

/* Vendor metrics use these, and only a kernel that drives the hardware defines them. */
int sysfs_find_absent(struct lookup *lookup, const char *name)
{
    static const char *const patterns[] = {"slots",
                                           "tsc",
                                           "mem-loads-aux",
                                           "topdown-retiring",
                                           "topdown-bad-spec",
                                           "topdown-[fb]e-bound",
                                           "topdown-heavy-ops",
                                           "topdown-br-mispredict",
                                           "topdown-fetch-lat",
                                           "topdown-mem-bound",
                                           "cycles-t",
                                           "cycles-ct",
                                           "tx-start",
                                           "el-start",
                                           "cas_count_read",
                                           "cas_count_write",
                                           NULL};
    return matches_any(name, patterns) ? lookup_missing(lookup, "no PMU in sysfs defines it") : 0;
}

int sysfs_list(const struct listing *listing)
{
    struct stallmap_events *events = listing->events;
    const struct pmu *previous = NULL;
    for (size_t i = 0; i < pmus_all(events)->count; i++) {
        struct pmu *pmu = pmus_all(events)->items[i];
        bool repeats = previous && !pmu->core && same_kind(previous, pmu);
        if (repeats || !pmu_aliases(events, pmu)->count)
            continue;
        previous = pmu;
        size_t stem = strlen(pmu->name);
        stem -= stem > 2 && strcmp(pmu->name + stem - 2, "_0") == 0 ? 2 : 0;
        const char *kind = keep(events, "%.*s", (int)stem, pmu->name);
        VEC_EACH (alias, &pmu->aliases) {
            if (is_property(*alias))
                continue;
            AUTO_FREE char *terms = read_alias(events, pmu, *alias, "");
            AUTO_FREE char *unit = read_alias(events, pmu, *alias, ".unit");
            TRY(listing_offer(listing,
                              (struct stallmap_event_info){.name = keep(events, "%s/%s/", kind, *alias),
                                                           .pmu = kind,
                                                           .source = "sysfs",
                                                           .definition = terms,
                                                           .unit = unit}));
        }
    }
    return 0;
}
