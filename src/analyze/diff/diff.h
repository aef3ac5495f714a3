/* What changed between two profiles, for the renderer to read. Functions that return bool give false when out
 * of memory. */
#ifndef ANALYZE_DIFF_DIFF_H
#define ANALYZE_DIFF_DIFF_H

#include "analyze/figures.h"

#include <stallmap/diff.h>

enum { BEFORE, AFTER, SIDES };

#define USUAL_NOISE 0.6 /* identical runs differ this much on a shared machine */
#define DIFF_RISK 0.01  /* of taking noise for a change */
#define DEVIATIONS 3.0
#define SHARE_MIN 0.01

struct diff_side {
    const struct stallmap_profile *profile;
    size_t runs;
    double kernel_variation;   /* the standard deviation of its runs' system time, over the mean */
    double seconds_per_weight; /* NAN if unknown */
    double cost_per_weight;    /* what a unit of weight adds to a mean run: seconds if both sides have them */
};

/* The cost of something on each side. */
struct comparison {
    struct sample_sum samples[SIDES];
    double kernel[SIDES];    /* the weight of kernel time that those leave out */
    double deviation[SIDES]; /* of its weight from run to run */
    double noise;            /* the largest difference in cost that would not count as a change */
    enum stallmap_change change;
    bool paced; /* it was judged with the machine's pace taken out */
};

struct diff_object {
    const struct object *object[SIDES]; /* NULL where it has no samples */
    bool contended[SIDES];
    struct comparison cost;
    /* For all but the smallest objects. */
    double *per_run[SIDES]; /* its weight, if the noise is measured */
    double variance;        /* of the logarithm of its growth, were the machine's pace known */
    bool steady;            /* it is part of the control */
    double margin;          /* the fraction by which it can leave the control by chance; NAN if it has none */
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
    bool with_kernel, kernel_by_object; /* both sides know that time, and whose pages it went to */
    double noise;                       /* by how much identical runs are assumed to differ */
    bool noise_measured;                /* the spread of repeated runs is used too */
    double pace; /* the factor by which unchanged objects moved; NAN if there are none */
    struct comparison total, no_access, unknown, other_kernel;
    VEC(struct diff_object) objects;
    VEC(struct diff_sharing) sharing;
    message_list failures, warnings;
    struct intern_pool pool;
};

static inline double weight_on(const struct comparison *cost, int side)
{
    return cost->samples[side].weight + cost->kernel[side];
}

/* The samples behind its weight, or that would be if the kernel's were counted. */
static inline double evidence_on(const struct stallmap_diff *diff, const struct comparison *cost, int side)
{
    struct sample_sum all = diff->total.samples[side];
    return (double)cost->samples[side].count + cost->kernel[side] * (double)all.count / all.weight;
}

static inline double cost_on(const struct stallmap_diff *diff, const struct comparison *cost, int side)
{
    return weight_on(cost, side) * diff->sides[side].cost_per_weight;
}

static inline double difference_of(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return cost_on(diff, cost, AFTER) - cost_on(diff, cost, BEFORE);
}

/* 0.5 for half as much again; not finite if there was nothing before. */
static inline double growth_of(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return difference_of(diff, cost) / cost_on(diff, cost, BEFORE);
}

/* The same, beyond what the machine's pace accounts for. */
static inline double own_growth_of(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return cost->paced ? (1 + growth_of(diff, cost)) / diff->pace - 1 : growth_of(diff, cost);
}

static inline double share_on(const struct stallmap_diff *diff, const struct comparison *cost, int side)
{
    return weight_on(cost, side) / weight_on(&diff->total, side);
}

/* As a report's `share`: of the samples, without kernel time. */
static inline double sample_share_on(const struct stallmap_diff *diff, const struct comparison *cost,
                                     int side)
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
bool diff_add_message(struct stallmap_diff *diff, message_list *list, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Where in the diff's list an object of either profile went. */
struct matched {
    const struct object *object;
    size_t row;
};

/* match.c: fills the diff's objects, and `matches` with a struct matched for each that has samples. */
bool match_objects(struct stallmap_diff *diff, struct table *matches);
/* contention.c: fills the diff's sharing. */
bool match_sharing(struct stallmap_diff *diff, const struct table *matches);
/* pace.c: fills the diff's pace and its objects' margins, once they have a first verdict. `furthest` is the
 * fraction by which the machine can have moved them all. */
bool find_pace(struct stallmap_diff *diff, const struct table *matches, double furthest);
/* noise.c: gives every comparison its verdict. */
bool judge_changes(struct stallmap_diff *diff, const struct table *matches, double noise);

#endif
