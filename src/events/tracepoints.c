/* The kernel's tracepoints, as tracefs lists them. */
#include "events/resolver.h"

#include <fnmatch.h>

const char *tracefs_folder(const struct stallmap_events *events)
{
    static const char *const folders[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (machine_has(events->machine, "%s", folders[i]))
            return folders[i];
    return NULL;
}

void tracepoints_match(struct stallmap_events *events, const char *subsystem, const char *pattern,
                       name_list *names)
{
    const char *folder = tracefs_folder(events);
    AUTO_NAMES name_list subsystems = {0};
    if (folder)
        machine_list(events->machine, &subsystems, "%s", folder);
    VEC_EACH (parent, &subsystems) {
        AUTO_NAMES name_list entries = {0};
        if (fnmatch(subsystem, *parent, FNM_CASEFOLD) == 0)
            machine_list(events->machine, &entries, "%s/%s", folder, *parent);
        VEC_EACH (entry, &entries)
            if (fnmatch(pattern, *entry, FNM_CASEFOLD) == 0 &&
                machine_has(events->machine, "%s/%s/%s/id", folder, *parent, *entry))
                events->out_of_memory |= !name_list_add(names, keep(events, "%s:%s", *parent, *entry));
    }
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
    return lookup_add_attr(lookup, "tracepoint",
                           (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = (uint64_t)id});
}

int tracepoint_find(struct lookup *lookup, const char *subsystem, const char *name)
{
    AUTO_NAMES name_list names = {0};
    tracepoints_match(lookup->events, subsystem, name, &names);
    return names.count ? add_tracepoint(lookup, names.items[0]) : 0;
}

int tracepoint_list(const struct listing *listing)
{
    AUTO_NAMES name_list names = {0};
    tracepoints_match(listing->events, "*", "*", &names);
    VEC_EACH (name, &names)
        TRY(listing_offer(
            listing, (struct stallmap_event_info){.name = *name, .pmu = "tracepoint", .source = "tracefs"}));
    return 0;
}
