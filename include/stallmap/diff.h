/* Compares two profiles, object by object, and tells change from noise. */
#ifndef STALLMAP_DIFF_H
#define STALLMAP_DIFF_H

#include <stallmap/profile.h>

enum stallmap_change {
    STALLMAP_CHANGE_NONE, /* any difference is within the noise */
    STALLMAP_CHANGE_GREW,
    STALLMAP_CHANGE_SHRANK,
    STALLMAP_CHANGE_NEW,
    STALLMAP_CHANGE_GONE,
};

/* NULL past the last value. */
STALLMAP_API const char *stallmap_change_name(enum stallmap_change change);

struct stallmap_diff;

struct stallmap_diff_options {
    size_t struct_size;
    /* How much longer one of two identical runs may take on this machine: 0.25 for 25%, negative for not at
     * all. By default 0.6; or, with three or more runs on each side, what their spread shows. */
    double noise;
};

/* Both profiles must be finished, and outlive the diff. A profile's files count as repeated runs, unless
 * they are the ranks of one job. `options` may be NULL. */
STALLMAP_API int stallmap_diff_new(const struct stallmap_profile *before,
                                   const struct stallmap_profile *after,
                                   const struct stallmap_diff_options *options, struct stallmap_diff **diff,
                                   struct stallmap_error *error);
STALLMAP_API void stallmap_diff_free(struct stallmap_diff *diff);

/* The name is untrusted, and lasts as long as the diff. */
struct stallmap_diff_object {
    size_t struct_size;
    const char *name; /* in the later profile, if it is there */
    double share_before, share_after;
    double seconds_before, seconds_after; /* of CPU time in one run, with page faults; NAN if not measured */
    enum stallmap_change change;
    enum stallmap_object_kind kind;
};

/* Changes come first, the largest leading; then the rest, hottest first. False past the last. */
STALLMAP_API bool stallmap_diff_object(const struct stallmap_diff *diff, size_t index,
                                       struct stallmap_diff_object *object);

enum stallmap_limit {
    STALLMAP_LIMIT_FALSE_SHARING, /* new sharing that takes over this share of the later profile */
    STALLMAP_LIMIT_TRUE_SHARING,
    STALLMAP_LIMIT_GROWTH, /* an object that is new, or grew by over this fraction */
    STALLMAP_LIMIT_TOTAL,  /* the whole program grew by over this fraction */
};

/* NULL past the last value. */
STALLMAP_API const char *stallmap_limit_name(enum stallmap_limit limit);

/* Adds a failure for each change that passes the limit; noise never does. `object` is NULL for any, or a
 * name, an allocating function or a shell pattern. */
STALLMAP_API int stallmap_diff_check(struct stallmap_diff *diff, enum stallmap_limit limit, double fraction,
                                     const char *object, struct stallmap_error *error);

/* One line each, which holds untrusted names. NULL past the last. */
STALLMAP_API const char *stallmap_diff_failure(const struct stallmap_diff *diff, size_t index);
STALLMAP_API const char *stallmap_diff_warning(const struct stallmap_diff *diff, size_t index);

/* As text, JSON or CSV. The views are STALLMAP_VIEW_OBJECT and STALLMAP_VIEW_SHARING. `options` may be NULL.
 */
STALLMAP_API int stallmap_diff_write(const struct stallmap_diff *diff,
                                     const struct stallmap_report_options *options, FILE *out,
                                     struct stallmap_error *error);

#endif
