/* Turns event names, in perf's syntax or libpfm's, into what perf_event_open takes. See docs/events.md. */
#ifndef STALLMAP_EVENTS_H
#define STALLMAP_EVENTS_H

#include <stallmap/machine.h>

/* The names of one machine or CPU model. Each source of names is read when it is first needed. */
struct stallmap_events;

struct stallmap_events_options {
    size_t struct_size;
    const struct stallmap_machine *machine;
    const char *cpu;             /* such as "GenuineIntel-6-55-4"; by default the machine's */
    const char *const *catalogs; /* folders, ended by NULL; by default the data directories */
};

/* `options` may be NULL. */
STALLMAP_API int stallmap_events_open(const struct stallmap_events_options *options,
                                      struct stallmap_events **events, struct stallmap_error *error);
STALLMAP_API void stallmap_events_close(struct stallmap_events *events);

/* One name may need several encodings: one for each core type, uncore box or operand width. Its value is the
 * sum of their counts, each times its scale. */
struct stallmap_encoding {
    size_t struct_size;
    const char *name, *pmu;
    const char *source; /* "generic", "terms", "sysfs", "tracefs", "portable", "mesh", "catalog", "libpfm" */
    const char *unit;   /* "" for a plain count */
    const char *note;   /* a caveat on what is counted, or NULL */
    int64_t type;       /* -1 where only the machine that has the PMU can tell */
    uint64_t config, config1, config2;
    double scale;
    const int *cpus; /* where to open it; none means on any CPU */
    size_t cpu_count;
    unsigned group; /* encodings with the same number above 0 form a group, led by the first */
    bool uncore;    /* counts for a part of the machine, never for one thread */
};

/* Must be freed before the handle that made it is closed. */
struct stallmap_encodings;

/* Encodes a list such as "cycles:u,{a,b}", adding to `*encodings`, which starts as NULL. A failure adds
 * nothing: -ENOENT is an unknown name, -ENODEV a known one that this CPU lacks, -EINVAL a malformed one. */
STALLMAP_API int stallmap_events_encode(struct stallmap_events *events, const char *text,
                                        struct stallmap_encodings **encodings, struct stallmap_error *error);
STALLMAP_API void stallmap_encodings_free(struct stallmap_encodings *encodings);

/* Each returns false past the last encoding. `attr` is a struct perf_event_attr of `attr_size` bytes. */
STALLMAP_API bool stallmap_encodings_get(const struct stallmap_encodings *encodings, size_t index,
                                         struct stallmap_encoding *encoding);
STALLMAP_API bool stallmap_encodings_attr(const struct stallmap_encodings *encodings, size_t index,
                                          void *attr, size_t attr_size);
/* As text, JSON or CSV. NULL is an empty list. */
STALLMAP_API int stallmap_encodings_write(const struct stallmap_encodings *encodings,
                                          enum stallmap_format format, FILE *out,
                                          struct stallmap_error *error);

struct stallmap_unit_mask {
    const char *name, *description;
    bool is_default, precise;
};

/* An event or a metric. What its source does not say is NULL or 0. */
struct stallmap_event_info {
    size_t struct_size;
    const char *name, *pmu, *source, *description;
    const char *definition; /* an event's terms, or a metric's expression */
    const char *unit;
    const char *counters; /* those that can count it, such as "0,1" */
    const char *groups;   /* a metric's, separated by ";" */
    const struct stallmap_unit_mask *unit_masks;
    size_t unit_mask_count;
    uint64_t default_period;
    bool is_metric, precise, data_address, deprecated;
};

/* Visits what has `pattern` in its name, unit masks or description, in any letter case; NULL matches all.
 * A pattern with * or ? must match a whole name, and "PMU::" before it chooses one of libpfm's tables.
 * `info` lasts for the one call. A negative result from `visit` ends the walk and is returned. */
STALLMAP_API int stallmap_events_list(struct stallmap_events *events, const char *pattern,
                                      int (*visit)(const struct stallmap_event_info *info, void *context),
                                      void *context, struct stallmap_error *error);
/* As text, JSON or CSV. Text fails with -ENOENT, and suggestions, when nothing matches. */
STALLMAP_API int stallmap_events_write_list(struct stallmap_events *events, const char *pattern,
                                            enum stallmap_format format, FILE *out,
                                            struct stallmap_error *error);

#endif
