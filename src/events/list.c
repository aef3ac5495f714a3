/* Searches every source of names: for a pattern, or for what a wrong name may have meant. */
#include "events/catalog.h"

int stallmap_events_list(struct stallmap_events *events, const char *pattern,
                         int (*visit)(const struct stallmap_event_info *info, void *context), void *context,
                         struct stallmap_error *error)
{
    static int (*const sources[])(const struct listing *) = {generic_list, portable_list, sysfs_list,
                                                             cha_list, catalog_list};
    const char *table_end = pattern ? strstr(pattern, "::") : NULL;
    struct listing listing = {events, table_end ? table_end + 2 : pattern, visit, context, error};
    if (table_end) {
        TRY(libpfm_list(&listing, keep(events, "%.*s", (int)(table_end - pattern), pattern)));
    } else {
        for (size_t i = 0; i < COUNT_OF(sources); i++)
            TRY(sources[i](&listing));
        TRY(libpfm_list(&listing, NULL));
        TRY(tracepoint_list(&listing));
    }
    return events->out_of_memory ? fail_memory(error) : 0;
}

struct name_search {
    struct suggestions close;
    const char *reason;
};

static int consider(const struct stallmap_event_info *info, void *context)
{
    struct name_search *search = context;
    char name[2 * sizeof search->close.best->name];
    if (info->is_metric) {
        if (same_word(info->name, search->close.wanted))
            search->reason = "; that is a metric, which stat takes with -M";
        return 0;
    }
    const char *alias = strchr(info->name, '/');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(alias ? alias + 1 : info->name, "/"),
             alias ? alias + 1 : info->name);
    if (same_word(name, search->close.wanted))
        search->reason = " on that PMU";
    suggestions_offer(&search->close, name);
    for (size_t i = 0; i < info->unit_mask_count; i++) {
        snprintf(name, sizeof name, "%s:%s", info->name, info->unit_masks[i].name);
        suggestions_offer(&search->close, name);
    }
    return 0;
}

int fail_unknown_event(struct stallmap_events *events, const char *name, struct stallmap_error *error)
{
    struct name_search search = {.close.wanted = name};
    if (!error)
        return -ENOENT;
    TRY(stallmap_events_list(events, NULL, consider, &search, error));
    const char *advice = search.reason ? search.reason : suggestions_text(&search.close);
    const struct cpu_identity *cpu = events_cpu(events);
    if (*advice || catalogs_cover_cpu(events))
        return fail(error, ENOENT, "there is no event '%s'%s", name,
                    *advice ? advice : "; `stallmap list WORD` searches them");
    if (cpu->vendor == VENDOR_INTEL && strcmp(strrchr(cpu->id, '-'), "-55") == 0)
        advice = "add the stepping, which tells Skylake-SP from Cascade Lake";
    else if (events->catalog_gap)
        advice = events->catalog_gap;
    else
        advice = "give --catalog a copy of Intel's perfmon or the kernel's pmu-events";
    return fail(error, ENOENT, "there is no event '%s', and no catalogue has files for %s: %s", name, cpu->id,
                advice);
}
