/* The vendors' tables of events and metrics: Intel's perfmon and the kernel's pmu-events. */
#ifndef EVENTS_CATALOG_H
#define EVENTS_CATALOG_H

#include "events/resolver.h"

#include <jansson.h>

/* Files are read a kind at a time, so that a core event does not cost megabytes of uncore tables. */
enum catalog_kind { CATALOG_STANDARD, CATALOG_CORE, CATALOG_UNCORE, CATALOG_METRICS };

struct catalog_file {
    const char *path;
    const char *pmu; /* for entries that name none; NULL for every core type */
    size_t catalog;  /* files of one map file share a number; the lowest wins */
    enum catalog_kind kind;
    json_t *document; /* once it is read */
};

typedef VEC(struct catalog_file) catalog_file_list;

/* Appends this CPU's files from the chosen folders, or else from the data directories. */
int catalog_files_find(struct stallmap_events *events, catalog_file_list *files,
                       struct stallmap_error *error);
/* Fails unless the folder holds a map file somewhere. */
int catalog_folder_check(const char *folder, struct stallmap_error *error);
/* Whether a POSIX extended expression matches all of `text`: 1, 0 or -EINVAL. */
int matches_whole(const char *pattern, const char *text);

/* An entry as a PMU takes it. */
struct catalog_event {
    const char *pmu, *unit;
    char terms[768];
    double scale;
    const char *refusal; /* why it cannot be encoded, or NULL */
};

const char *entry_text(const json_t *entry, const char *key); /* "" if absent */
uint64_t entry_number(const json_t *entry, const char *key);  /* 0 if absent or malformed */
const char *entry_pmu(struct stallmap_events *events, const struct catalog_file *file, const json_t *entry);
/* Whether Linux is known to register no PMU under the name of its unit. */
bool entry_lacks_driver(const json_t *entry);
/* Splits a ScaleUnit such as "6.1e-5MiB". */
double entry_scale(const json_t *entry, const char **unit);
int entry_translate(struct stallmap_events *events, const struct catalog_file *file, const json_t *entry,
                    struct catalog_event *event, struct stallmap_error *error);

/* Whether any catalogue has files for this CPU. */
bool catalogs_cover_cpu(struct stallmap_events *events);
void catalogs_free(struct catalogs *catalogs);

#endif
