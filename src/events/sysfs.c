/* The names that the kernel gives: a PMU's events/ folder, and tracepoints. */
#include "base/text.h"
#include "events/resolver.h"

#include <fnmatch.h>
#include <math.h>

static bool is_property(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot && (same_word(dot, ".scale") || same_word(dot, ".unit") || same_word(dot, ".per-pkg") ||
                   same_word(dot, ".snapshot"));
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
                                           "cas_count_write"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return lookup_missing(lookup, "no PMU in sysfs defines it");
    return 0;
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

const char *tracefs_folder(const struct stallmap_events *events)
{
    static const char *const folders[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (machine_has(events->machine, "%s", folders[i]))
            return folders[i];
    return NULL;
}

static void match_in(struct stallmap_events *events, const char *folder, const char *subsystem,
                     const char *pattern, name_list *names)
{
    name_list entries = {0};
    machine_list(events->machine, &entries, "%s/%s", folder, subsystem);
    VEC_EACH (entry, &entries) {
        if (fnmatch(pattern, *entry, FNM_CASEFOLD) != 0 ||
            !machine_has(events->machine, "%s/%s/%s/id", folder, subsystem, *entry))
            continue;
        events->out_of_memory |= !name_list_add(names, keep(events, "%s:%s", subsystem, *entry));
    }
    name_list_free(&entries);
}

void tracepoints_match(struct stallmap_events *events, const char *subsystem, const char *pattern,
                       name_list *names)
{
    const char *folder = tracefs_folder(events);
    name_list subsystems = {0};
    if (folder)
        machine_list(events->machine, &subsystems, "%s", folder);
    VEC_EACH (entry, &subsystems)
        if (fnmatch(subsystem, *entry, FNM_CASEFOLD) == 0)
            match_in(events, folder, *entry, pattern, names);
    name_list_free(&subsystems);
}

static int add_tracepoint(struct lookup *lookup, char *path)
{
    *strchr(path, ':') = '/';
    int64_t id =
        machine_read_number(lookup->events->machine, -1, "%s/%s/id", tracefs_folder(lookup->events), path);
    if (id < 0)
        return lookup_missing(lookup, "cannot read its id in %s, which usually takes root",
                              tracefs_folder(lookup->events));
    lookup->source = "tracefs";
    struct event_part *part = lookup_add_part(lookup, NULL);
    if (!part)
        return fail_memory(lookup->error);
    part->pmu = "tracepoint";
    part->attr.type = PERF_TYPE_TRACEPOINT;
    part->attr.config = (uint64_t)id;
    return 1;
}

int tracepoint_find(struct lookup *lookup, const char *subsystem, const char *name)
{
    name_list names = {0};
    tracepoints_match(lookup->events, subsystem, name, &names);
    int status = names.count ? add_tracepoint(lookup, names.items[0]) : 0;
    name_list_free(&names);
    return status;
}

int tracepoint_list(const struct listing *listing)
{
    name_list names = {0};
    int status = 0;
    tracepoints_match(listing->events, "*", "*", &names);
    VEC_EACH (name, &names)
        if (status >= 0)
            status = listing_offer(listing, (struct stallmap_event_info){
                                                .name = *name, .pmu = "tracepoint", .source = "tracefs"});
    name_list_free(&names);
    return status;
}
