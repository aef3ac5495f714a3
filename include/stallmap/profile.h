/* Reads recordings into a profile, and writes reports of it. */
#ifndef STALLMAP_PROFILE_H
#define STALLMAP_PROFILE_H

#include <stallmap/base.h>

enum stallmap_view {
    STALLMAP_VIEW_OBJECT,
    STALLMAP_VIEW_FIELD,
    STALLMAP_VIEW_SHARING,
    STALLMAP_VIEW_CODE,
    STALLMAP_VIEW_THREAD,
    STALLMAP_VIEW_LINE, /* cache lines */
    STALLMAP_VIEW_NODE,
    STALLMAP_VIEW_LEVEL,
    STALLMAP_VIEW_LATENCY,
    STALLMAP_VIEW_TLB,
    STALLMAP_VIEW_FETCH,
    STALLMAP_VIEW_RANK,
    STALLMAP_VIEW_SAMPLE, /* reads the files again */
    STALLMAP_VIEW_STACK,  /* who reaches each object */
};

enum stallmap_object_kind {
    STALLMAP_OBJECT_UNKNOWN,
    STALLMAP_OBJECT_HEAP,
    STALLMAP_OBJECT_GLOBAL,
    STALLMAP_OBJECT_STACK,
    STALLMAP_OBJECT_TLS,
    STALLMAP_OBJECT_MAPPING,
};

/* These return NULL past the last value. */
STALLMAP_API const char *stallmap_view_name(enum stallmap_view view);
STALLMAP_API const char *stallmap_object_kind_name(enum stallmap_object_kind kind);

struct stallmap_mesh;
struct stallmap_profile;
struct stallmap_recorder;

struct stallmap_profile_options {
    size_t struct_size;
    /* Counting by cache line takes memory, so STALLMAP_VIEW_LINE is only there if it is named here. */
    enum stallmap_view view;
    uint32_t reserved;
    /* Called now and then while a file is read. */
    void (*progress)(void *context, uint64_t bytes_read);
    void *context;
    /* Which event of a perf.data file to show; by default CPU time, or else the first. */
    const char *event;
    /* Counts only the samples in this function or below it, at this object, or of this thread (name or id).
     * "function:", "object:" or "thread:" before it says which. The files are read twice. */
    const char *focus;
};

/* An empty profile. Add to it, then finish it, then ask it. `options` may be NULL. */
STALLMAP_API int stallmap_profile_new(const struct stallmap_profile_options *options,
                                      struct stallmap_profile **profile, struct stallmap_error *error);
STALLMAP_API void stallmap_profile_free(struct stallmap_profile *profile);

/* Adds a recording, a perf.data file or an IBS dump; the recordings in a folder; or, for a NAME.rec that is
 * absent, each NAME.RANK.rec. A long file takes a second thread until the call returns. After a failure the
 * profile can only be freed. */
STALLMAP_API int stallmap_profile_add_file(struct stallmap_profile *profile, const char *path,
                                           struct stallmap_error *error);
/* Adds all that a recorder will record. Call it before the recorder's first step, and add nothing else until
 * the recorder has finished. */
STALLMAP_API int stallmap_profile_follow(struct stallmap_profile *profile, struct stallmap_recorder *recorder,
                                         struct stallmap_error *error);
STALLMAP_API int stallmap_profile_finish(struct stallmap_profile *profile, struct stallmap_error *error);

/* What was wrong with the input, such as a file that is cut short. NULL past the last. */
STALLMAP_API const char *stallmap_profile_warning(const struct stallmap_profile *profile, size_t index);

/* The strings are untrusted, and last as long as the profile. */
struct stallmap_object {
    size_t struct_size;
    const char *name;
    const char *type; /* NULL if unknown */
    uint64_t samples;
    double share; /* of all samples */
    enum stallmap_object_kind kind;
    uint32_t reserved;
};

/* Hottest first. False past the last. */
STALLMAP_API bool stallmap_profile_object(const struct stallmap_profile *profile, size_t index,
                                          struct stallmap_object *object);

enum stallmap_report_flag {
    STALLMAP_REPORT_NO_SOURCE = 1 << 0, /* HTML holds no source text */
};

struct stallmap_report_options {
    size_t struct_size;
    enum stallmap_view view;
    enum stallmap_format format;
    size_t rows;      /* the most to list; by default one screen of text, or everything in other formats */
    uint32_t columns; /* the width of text; 100 by default */
    uint32_t flags;   /* enum stallmap_report_flag */
    /* For HTML, and optional: see docs/html-report.md. */
    const char *source_folder; /* source below it is shown even where the recording has no checksum of it */
    const struct stallmap_mesh *mesh;
};

/* `options` may be NULL. */
STALLMAP_API int stallmap_profile_write(const struct stallmap_profile *profile,
                                        const struct stallmap_report_options *options, FILE *out,
                                        struct stallmap_error *error);

#endif
