/* What changed between two profiles, for the renderer to read. Functions that return bool give false when out
 * of memory. */
#ifndef ANALYZE_DIFF_DIFF_H
#define ANALYZE_DIFF_DIFF_H

#include "analyze/profile.h"

#include <stallmap/diff.h>

enum { BEFORE, AFTER, SIDES };

struct diff_side {
    const struct stallmap_profile *profile;
    size_t runs;
    double seconds_per_weight; /* NAN if unknown */
    double cost_per_weight;    /* what a unit of weight adds to a mean run: seconds if both sides have them */
};

/* The cost of something on each side. */
struct comparison {
    struct sample_sum samples[SIDES];
    double deviation[SIDES]; /* of its weight from run to run */
    double noise;            /* the largest difference in cost that would not count as a change */
    enum stallmap_change change;
};

struct diff_object {
    const struct object *object[SIDES]; /* NULL where it has no samples */
    bool contended[SIDES];
    struct comparison cost;
};

/* The lines of some objects, contended in one way. */
struct diff_sharing {
    bool is_false;
    const struct contended_line *hottest[SIDES]; /* NULL where there is none */
    const char *data;                            /* "stats.hits and stats.misses" */
    struct comparison cost;
};

struct stallmap_diff {
    struct diff_side sides[SIDES];
    bool in_seconds;
    double noise;        /* by how much identical runs are assumed to differ */
    bool noise_measured; /* the spread of repeated runs is used too */
    struct comparison total, no_access, unknown;
    VEC(struct diff_object) objects;
    VEC(struct diff_sharing) sharing;
    message_list failures, warnings;
    struct intern_pool pool;
};

static inline double cost_on(const struct stallmap_diff *diff, const struct comparison *cost, int side)
{
    return cost->samples[side].weight * diff->sides[side].cost_per_weight;
}

static inline double difference_of(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return cost_on(diff, cost, AFTER) - cost_on(diff, cost, BEFORE);
}

static inline double share_on(const struct stallmap_diff *diff, const struct comparison *cost, int side)
{
    return share_of(diff->sides[side].profile, cost->samples[side]);
}

static inline const struct object *latest_object(const struct diff_object *row)
{
    return row->object[row->object[AFTER] ? AFTER : BEFORE];
}

/* False if either is unknown. */
static inline bool names_differ(const char *a, const char *b)
{
    return a && b && strcmp(a, b) != 0;
}

/* NAN if it was not measured. */
double seconds_on(const struct stallmap_diff *diff, const struct comparison *cost, int side);
/* 0.5 for half as much again; not finite if there was nothing before. */
double growth_of(const struct stallmap_diff *diff, const struct comparison *cost);
bool diff_say(struct stallmap_diff *diff, message_list *list, const char *format, ...) PRINTF_LIKE(3, 4);

/* Where in the diff's list an object of either profile went. */
struct matched {
    const struct object *object;
    size_t row;
};

/* match.c: fills the diff's objects, and `matches` with a struct matched for each that has samples. */
bool match_objects(struct stallmap_diff *diff, struct table *matches);
/* contention.c: fills the diff's sharing. */
bool match_sharing(struct stallmap_diff *diff, const struct table *matches);
/* noise.c: gives every comparison its verdict. */
void judge_changes(struct stallmap_diff *diff, double noise);

#endif
