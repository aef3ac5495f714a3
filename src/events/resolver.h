/* What the parser and the sources of names share. */
#ifndef EVENTS_RESOLVER_H
#define EVENTS_RESOLVER_H

#include "base/error.h"
#include "base/intern.h"
#include "events/events.h"
#include "events/pmu.h"

#include <strings.h>

enum { LONGEST_EVENT = 1024 };

struct stallmap_events {
    const struct stallmap_machine *machine;
    struct cpu_identity cpu;
    bool cpu_is_known;
    bool foreign; /* the CPU is not the machine's, whose sysfs therefore says nothing about it */
    struct pmus pmus;
    struct catalogs *catalogs;
    name_list catalog_folders;
    const char *catalog_gap; /* if no catalogue has files for the CPU: why not; NULL without any */
    struct intern_pool strings;
    bool out_of_memory;
};

/* A string that lives as long as the handle. Without memory it is empty and `out_of_memory` is set. */
const char *keep(struct stallmap_events *events, const char *format, ...) PRINTF_LIKE(2, 3);

/* As keep, in lower case. */
const char *keep_lower(struct stallmap_events *events, const char *text);

static inline bool same_word(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

/* Takes shell patterns that end in NULL, and ignores letter case. */
bool matches_any(const char *name, const char *const *patterns);

/* What may follow any name. */
struct modifiers {
    bool privilege_given, user, kernel, hypervisor;
    bool guest, host, not_idle, pinned, exclusive, sample_read, weak_group, most_precise;
    unsigned precise;
};

/* Takes a word that follows a colon or a closing slash: perf's letters, or one of libpfm's modifiers that
 * belong to the kernel. Returns 1, 0 if it is neither, or an error. */
int modifiers_add(struct modifiers *modifiers, const char *word, bool libpfm_style,
                  struct stallmap_error *error) __attribute__((nonnull(1, 2)));
void modifiers_apply(const struct modifiers *modifiers, struct resolved_event *event);

/* The search for one name. */
struct lookup {
    struct stallmap_events *events;
    struct resolved_event *event;
    pmu_list only;   /* the PMUs written before the slash; empty for any */
    term_list terms; /* what the user added */
    struct modifiers modifiers;
    bool libpfm_style; /* spelled so that e and i mean edge and invert */
    const char *source;
    struct stallmap_error *error;
};

/* Whether a name that belongs to `pmu_name` may answer this lookup. */
bool lookup_allows(const struct lookup *lookup, const char *pmu_name);
/* Adds a part for `pmu`, or for no PMU if that is NULL. NULL when out of memory. */
struct event_part *lookup_add_part(struct lookup *lookup, const struct pmu *pmu);
/* Adds a part for one of the kernel's own PMUs, such as "software". Returns 1 or an error. */
int lookup_add_attr(struct lookup *lookup, const char *pmu_name, struct perf_event_attr attr);
/* Adds a part with these terms on each allowed PMU of that name. Returns 1, 0 if none is allowed, or an
 * error. */
int lookup_add_terms(struct lookup *lookup, const char *pmu_name, const char *terms, double scale);
/* Notes that the name is known but that this machine lacks it, and yields 1. */
#define lookup_missing(lookup, ...) ((lookup)->event->missing = keep((lookup)->events, __VA_ARGS__), 1)

/* Resolves one event, such as "cycles:u" or "cpu/event=1/k", cutting `text` up. */
int lookup_event(struct lookup *lookup, char *text);

/* A walk over every name. */
struct listing {
    struct stallmap_events *events;
    const char *pattern; /* NULL for all */
    int (*visit)(const struct stallmap_event_info *info, void *context);
    void *context;
    struct stallmap_error *error;
};

/* Visits the event if it matches the pattern. */
int listing_offer(const struct listing *listing, struct stallmap_event_info info);

/* The sources. A find returns 1 if it knows the name, 0 if not, or an error. */
int generic_find(struct lookup *lookup, const char *name);
int generic_list(const struct listing *listing);
int sysfs_find(struct lookup *lookup, const char *name);
int sysfs_find_absent(struct lookup *lookup, const char *name);
int sysfs_list(const struct listing *listing);
int portable_find(struct lookup *lookup, const char *name);
int portable_list(const struct listing *listing);
int cha_find(struct lookup *lookup, const char *name);
int cha_list(const struct listing *listing);
int catalog_find(struct lookup *lookup, const char *name);
int catalog_list(const struct listing *listing);
int builtin_find(struct lookup *lookup, const char *name);

/* `text` is the event with its unit masks and modifiers; `table` is what stood before "::", or NULL. */
int libpfm_find(struct lookup *lookup, const char *table, const char *text);
int libpfm_list(const struct listing *listing, const char *table);

/* `text` is what follows "mem:", and is left at the modifiers. */
int breakpoint_parse(struct lookup *lookup, char **text);
/* Appends the names of the subsystem's tracepoints that match `pattern`. */
void tracepoints_match(struct stallmap_events *events, const char *subsystem, const char *pattern,
                       name_list *names);
int tracepoint_find(struct lookup *lookup, const char *subsystem, const char *name);
int tracepoint_list(const struct listing *listing);
/* NULL if it is not mounted or not readable. */
const char *tracefs_folder(const struct stallmap_events *events);

/* Fails with -ENOENT, naming the closest events. */
int fail_unknown_event(struct stallmap_events *events, const char *name, struct stallmap_error *error);

/* Keeps the few candidates that are closest to `wanted`. */
struct suggestions {
    const char *wanted;
    struct suggestion {
        char name[128];
        size_t distance;
    } best[3];
    size_t count;
    char text[3 * 128 + 32];
};
void suggestions_offer(struct suggestions *suggestions, const char *candidate);
/* "; did you mean a or b?", or "". */
const char *suggestions_text(struct suggestions *suggestions);

#endif
