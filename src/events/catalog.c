/* Reads catalogue files as they are needed, and looks names up in them. */
#include "events/catalog.h"

enum { MOST_NAMESAKES = 256 };

struct catalog_entry {
    json_t *fields;
    const char *name;
    bool is_metric; /* one object may be both an event and a metric, and then has two entries */
    size_t file;
    size_t next; /* 1 + the index of the next entry of this name, or 0 */
};

struct name_row {
    const char *key; /* interned, in lower case */
    size_t first, last, count;
};

struct catalogs {
    catalog_file_list files;
    VEC(struct catalog_entry) entries; /* events and metrics */
    struct table names;
    json_t *standard; /* Arm's architected events, by lower-case name */
    VEC(struct metric_definition) metrics;
    bool metrics_gathered;
    struct stallmap_error failure; /* a broken file stays broken */
};

void catalogs_free(struct catalogs *catalogs)
{
    if (!catalogs)
        return;
    VEC_EACH (file, &catalogs->files)
        json_decref(file->document);
    json_decref(catalogs->standard);
    vec_free(&catalogs->files);
    vec_free(&catalogs->entries);
    vec_free(&catalogs->metrics);
    table_free(&catalogs->names);
    free(catalogs);
}

/* Whether the machine has the revision of the PMU that the entry is for. */
static bool is_compatible(struct stallmap_events *events, const struct catalog_file *file,
                          const json_t *fields)
{
    const char *revisions = entry_text(fields, "Compat");
    if (!*revisions)
        return true;
    VEC_EACH (pmu, pmus_all(events)) {
        if (!(*pmu)->in_sysfs || !pmu_answers_to(*pmu, entry_pmu(events, file, fields)))
            continue;
        AUTO_FREE char *revision = machine_read(events->machine, PMU_FOLDER "/%s/identifier", (*pmu)->name);
        return revision && matches_whole(revisions, revision) > 0;
    }
    return false;
}

static int add_named(struct stallmap_events *events, struct catalog_entry entry, struct stallmap_error *error)
{
    struct catalogs *catalogs = events->catalogs;
    const char *key = keep_lower(events, entry.name);
    if (!*key)
        return 0;
    if (catalogs->files.items[entry.file].kind == CATALOG_STANDARD)
        return json_object_set(catalogs->standard, key, entry.fields) ? fail_memory(error) : 0;
    struct name_row *row = table_get(&catalogs->names, &key, NULL);
    if (row && ++row->count > MOST_NAMESAKES)
        return fail(error, EINVAL, "%s: over %d entries are named %s", catalogs->files.items[entry.file].path,
                    MOST_NAMESAKES, entry.name);
    if (!row || !vec_push(&catalogs->entries, entry))
        return fail_memory(error);
    *(row->last ? &catalogs->entries.items[row->last - 1].next : &row->first) = catalogs->entries.count;
    row->last = catalogs->entries.count;
    return 0;
}

static int add_entry(struct stallmap_events *events, size_t file_index, json_t *fields,
                     struct stallmap_error *error)
{
    struct catalogs *catalogs = events->catalogs;
    const struct catalog_file *file = &catalogs->files.items[file_index];
    const char *base_name = entry_text(fields, "ArchStdEvent");
    if (*base_name) {
        json_t *base = json_object_get(catalogs->standard, keep_lower(events, base_name));
        if (!base)
            return fail(error, EINVAL, "%s: no file beside the map file defines the ArchStdEvent %s",
                        file->path, base_name);
        json_object_update_missing(fields, base);
    }
    if (!is_compatible(events, file, fields))
        return 0;
    TRY(add_named(events, (struct catalog_entry){fields, entry_text(fields, "EventName"), .file = file_index},
                  error));
    if (*entry_text(fields, "MetricExpr"))
        TRY(add_named(
            events,
            (struct catalog_entry){fields, entry_text(fields, "MetricName"), true, .file = file_index},
            error));
    return 0;
}

static int read_file(struct stallmap_events *events, size_t index, struct stallmap_error *error)
{
    struct catalog_file *file = &events->catalogs->files.items[index];
    AUTO_FREE char *text = NULL;
    TRY(read_text_file(file->path, &text, error));
    json_error_t cause;
    file->document = json_loads(text, 0, &cause);
    if (!file->document)
        return fail(error, EINVAL, "%s:%d:%d: %s", file->path, cause.line, cause.column, cause.text);
    json_t *entries =
        json_is_array(file->document) ? file->document : json_object_get(file->document, "Events");
    if (!json_is_array(entries))
        return fail(error, EINVAL, "%s: expected an array, or an object with the array Events", file->path);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (!json_is_object(json_array_get(entries, i)))
            return fail(error, EINVAL, "%s: entry %zu is not an object", file->path, i + 1);
        TRY(add_entry(events, index, json_array_get(entries, i), error));
    }
    return 0;
}

/* A file that is absent or unreadable is a broken catalogue, never an unknown name. */
static int earlier_failure(const struct catalogs *catalogs, struct stallmap_error *error)
{
    int code = catalogs->failure.code;
    return code ? fail(error, code == ENOENT ? EINVAL : code, "%s", catalogs->failure.message) : 0;
}

static int find_files(struct stallmap_events *events, struct stallmap_error *error)
{
    if (events->catalogs)
        return earlier_failure(events->catalogs, error);
    struct catalogs *catalogs = calloc(1, sizeof *catalogs);
    if (!catalogs || !(catalogs->standard = json_object())) {
        free(catalogs);
        return fail_memory(error);
    }
    events->catalogs = catalogs;
    catalogs->names = TABLE_OF(struct name_row, key);
    catalog_files_find(events, &catalogs->files, &catalogs->failure);
    return earlier_failure(catalogs, error);
}

/* Reads one catalogue's files, up to a kind. */
static int read_catalog(struct stallmap_events *events, size_t catalog, enum catalog_kind last,
                        struct stallmap_error *error)
{
    struct catalogs *catalogs = events->catalogs;
    for (enum catalog_kind kind = 0; kind <= last; kind++)
        VEC_EACH (file, &catalogs->files)
            if (!catalogs->failure.code && file->catalog == catalog && file->kind == kind && !file->document)
                read_file(events, (size_t)(file - catalogs->files.items), &catalogs->failure);
    return earlier_failure(catalogs, error);
}

static size_t last_catalog(const struct catalogs *catalogs)
{
    return catalogs->files.count ? catalogs->files.items[catalogs->files.count - 1].catalog : 0;
}

static int read_all(struct stallmap_events *events, struct stallmap_error *error)
{
    TRY(find_files(events, error));
    for (size_t catalog = 1; catalog <= last_catalog(events->catalogs); catalog++)
        TRY(read_catalog(events, catalog, CATALOG_METRICS, error));
    return 0;
}

bool catalogs_cover_cpu(struct stallmap_events *events)
{
    return find_files(events, NULL) == 0 && events->catalogs->files.count;
}

static const struct catalog_entry *first_named(struct stallmap_events *events, const char *name)
{
    const char *key = keep_lower(events, name);
    const struct name_row *row = table_find(&events->catalogs->names, &key);
    return row && row->first ? &events->catalogs->entries.items[row->first - 1] : NULL;
}

static const struct catalog_entry *next_named(const struct catalogs *catalogs,
                                              const struct catalog_entry *entry)
{
    return entry->next ? &catalogs->entries.items[entry->next - 1] : NULL;
}

static const struct catalog_file *file_of(const struct catalogs *catalogs, const struct catalog_entry *entry)
{
    return &catalogs->files.items[entry->file];
}

/* An earlier catalogue hides a name. Within one, so does an earlier entry for the same PMU. */
static bool is_hidden(struct stallmap_events *events, const struct catalog_entry *entry,
                      bool by_other_catalogs)
{
    const struct catalogs *catalogs = events->catalogs;
    const struct catalog_file *file = file_of(catalogs, entry);
    for (const struct catalog_entry *other = first_named(events, entry->name); other;
         other = next_named(catalogs, other)) {
        const struct catalog_file *other_file = file_of(catalogs, other);
        if (other == entry || other->is_metric != entry->is_metric)
            continue;
        if (by_other_catalogs && other_file->catalog < file->catalog)
            return true;
        if (other_file->catalog == file->catalog && other < entry &&
            strcmp(entry_pmu(events, other_file, other->fields), entry_pmu(events, file, entry->fields)) == 0)
            return true;
    }
    return false;
}

static int add_event(struct lookup *lookup, const struct catalog_entry *entry)
{
    struct stallmap_events *events = lookup->events;
    const struct catalog_file *file = file_of(events->catalogs, entry);
    struct catalog_event event;
    TRY(entry_translate(events, file, entry->fields, &event, lookup->error));
    if (!lookup_allows(lookup, event.pmu))
        return 0;
    if (event.refusal)
        return lookup_missing(lookup, "%s", event.refusal);
    struct stallmap_error cause;
    struct lookup here = *lookup;
    here.error = &cause;
    int status = lookup_add_terms(&here, event.pmu, event.terms, event.scale);
    if (status < 0)
        return fail(lookup->error, -status, "%s: %s", file->path, cause.message);
    if (lookup->event->missing && entry_lacks_driver(entry->fields))
        lookup->event->missing = lookup->event->note =
            keep(events, "Linux registers no PMU by name for the unit %s", entry_text(entry->fields, "Unit"));
    lookup->event->unit = keep(events, "%s", event.unit);
    return 1;
}

static int find_in(struct lookup *lookup, size_t catalog, const char *name)
{
    const struct catalogs *catalogs = lookup->events->catalogs;
    const struct catalog_entry *known = NULL;
    for (const struct catalog_entry *entry = first_named(lookup->events, name); entry;
         entry = next_named(catalogs, entry)) {
        if (file_of(catalogs, entry)->catalog != catalog || entry->is_metric ||
            is_hidden(lookup->events, entry, false))
            continue;
        int status = add_event(lookup, entry);
        TRY(status);
        known = status ? entry : known;
    }
    if (known && !lookup->event->parts.count && !lookup->event->missing)
        return lookup_missing(lookup, "this machine has no %s PMU",
                              entry_pmu(lookup->events, file_of(catalogs, known), known->fields));
    return known != NULL;
}

/* The first catalogue that knows the name answers. */
static int find_up_to(struct lookup *lookup, const char *name, enum catalog_kind last)
{
    int status = 0;
    for (size_t catalog = 1; !status && catalog <= last_catalog(lookup->events->catalogs); catalog++) {
        TRY(read_catalog(lookup->events, catalog, last, lookup->error));
        status = find_in(lookup, catalog, name);
    }
    return status;
}

int catalog_find(struct lookup *lookup, const char *name)
{
    TRY(find_files(lookup->events, lookup->error));
    /* Intel's uncore files are large, and nearly all their names begin with UNC_. The kernel's tables add a
     * few of their own, such as LLC_MISSES.MEM_READ. */
    bool likely_core =
        events_cpu(lookup->events)->vendor == VENDOR_INTEL && strncasecmp(name, "unc_", 4) != 0;
    int status = likely_core ? find_up_to(lookup, name, CATALOG_CORE) : 0;
    return status ? status : find_up_to(lookup, name, CATALOG_UNCORE);
}

static const char *text_or_null(const json_t *fields, const char *key)
{
    return *entry_text(fields, key) ? entry_text(fields, key) : NULL;
}

static const char *description_of(const json_t *fields)
{
    const char *brief = text_or_null(fields, "BriefDescription");
    return brief ? brief : text_or_null(fields, "PublicDescription");
}

static int list_entry(const struct listing *listing, const struct catalog_entry *entry)
{
    struct stallmap_events *events = listing->events;
    const struct catalog_file *file = file_of(events->catalogs, entry);
    const json_t *fields = entry->fields;
    struct catalog_event event = {.pmu = entry_pmu(events, file, fields)};
    if (entry->is_metric)
        entry_scale(fields, &event.unit);
    else
        TRY(entry_translate(events, file, fields, &event, listing->error));
    return listing_offer(listing,
                         (struct stallmap_event_info){
                             .name = entry->name,
                             .pmu = event.pmu,
                             .source = "catalog",
                             .description = description_of(fields),
                             .definition = entry->is_metric ? entry_text(fields, "MetricExpr") : event.terms,
                             .unit = *event.unit ? event.unit : NULL,
                             .counters = text_or_null(fields, "Counter"),
                             .groups = text_or_null(fields, "MetricGroup"),
                             .default_period = entry_number(fields, "SampleAfterValue"),
                             .is_metric = entry->is_metric,
                             .precise = entry_number(fields, "PEBS") || entry_number(fields, "Precise"),
                             .data_address = entry_number(fields, "Data_LA"),
                             .deprecated = entry_number(fields, "Deprecated")});
}

int catalog_list(const struct listing *listing)
{
    TRY(read_all(listing->events, listing->error));
    for (int metrics = 0; metrics <= 1; metrics++)
        VEC_EACH (entry, &listing->events->catalogs->entries)
            if (entry->is_metric == metrics && !is_hidden(listing->events, entry, true))
                TRY(list_entry(listing, entry));
    return 0;
}

static struct metric_definition metric_of(struct stallmap_events *events, const struct catalog_entry *entry)
{
    const json_t *fields = entry->fields;
    const char *pmu = entry_pmu(events, file_of(events->catalogs, entry), fields);
    struct metric_definition metric = {.name = entry->name,
                                       .expression = entry_text(fields, "MetricExpr"),
                                       .description = description_of(fields) ? description_of(fields) : "",
                                       .groups = entry_text(fields, "MetricGroup"),
                                       .pmu = starts_with(pmu, "cpu_") ? pmu : ""};
    metric.scale = entry_scale(fields, &metric.unit);
    return metric;
}

int events_metrics(struct stallmap_events *events, const struct metric_definition **metrics, size_t *count,
                   struct stallmap_error *error)
{
    TRY(read_all(events, error));
    struct catalogs *catalogs = events->catalogs;
    if (!catalogs->metrics_gathered) {
        catalogs->metrics.count = 0;
        VEC_EACH (entry, &catalogs->entries)
            if (entry->is_metric && !is_hidden(events, entry, true) &&
                !vec_push(&catalogs->metrics, metric_of(events, entry)))
                return fail_memory(error);
    }
    catalogs->metrics_gathered = true;
    *metrics = catalogs->metrics.items;
    *count = catalogs->metrics.count;
    return events->out_of_memory ? fail_memory(error) : 0;
}
