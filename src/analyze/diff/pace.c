/* Finds how much faster or slower the machine ran, from the objects that did not change. They are those that
 * moved by one common factor, and they serve as the control for the others. */
#include "analyze/diff/diff.h"
#include "analyze/statistics.h"

#define NOISE_BETWEEN_OBJECTS 0.3 /* the part of the noise by which like objects drift apart */
#define SHARE_TO_ANCHOR 0.05

/* Some objects together. */
struct control {
    struct comparison cost;
    double *per_run[SIDES];
    size_t members;
};

static bool can_be_control(const struct diff_object *row)
{
    return row->per_run[BEFORE] && row->object[BEFORE] && row->object[AFTER] && !row->contended[BEFORE] &&
           !row->contended[AFTER];
}

/* Divides it among the runs as their system time is divided. */
static void add_kernel_time(const struct stallmap_profile *profile, double kernel, double *per_run)
{
    for (size_t run = 0; run < profile->inputs.count; run++)
        per_run[run] += kernel * (double)(profile->inputs.items[run].totals.system_time + 1) /
                        (double)(profile->totals.system_time + profile->inputs.count);
}

static bool keep_runs(struct stallmap_diff *diff, const struct table *matches)
{
    VEC_EACH (row, &diff->objects) {
        if (fmax(share_on(diff, &row->cost, BEFORE), share_on(diff, &row->cost, AFTER)) < SHARE_MIN / 2)
            continue;
        for (int side = BEFORE; side < SIDES; side++)
            if (!(row->per_run[side] =
                      arena_array(&diff->pool.arena, diff->sides[side].runs, sizeof(double))))
                return false;
    }
    for (int side = BEFORE; side < SIDES && diff->noise_measured; side++)
        VEC_EACH (object, &diff->sides[side].profile->objects) {
            const struct matched *matched = table_find(matches, object);
            double *per_run = matched ? diff->objects.items[matched->row].per_run[side] : NULL;
            for (const struct input_weight *in = (*object)->spread.per_input; in && per_run; in = in->earlier)
                per_run[in->input] += in->weight;
        }
    VEC_EACH (row, &diff->objects)
        for (int side = BEFORE; side < SIDES && diff->noise_measured && row->per_run[side]; side++)
            add_kernel_time(diff->sides[side].profile, row->cost.kernel[side], row->per_run[side]);
    return true;
}

static bool gather(struct stallmap_diff *diff, bool (*is_member)(const struct diff_object *),
                   struct control *control)
{
    *control = (struct control){0};
    for (int side = BEFORE; side < SIDES; side++) {
        size_t runs = diff->sides[side].runs;
        if (!(control->per_run[side] = arena_array(&diff->pool.arena, runs, sizeof(double))))
            return false;
        VEC_EACH (row, &diff->objects) {
            if (!is_member(row))
                continue;
            control->members += side == BEFORE;
            sum_add(&control->cost.samples[side], row->cost.samples[side]);
            control->cost.kernel[side] += row->cost.kernel[side];
            for (size_t run = 0; run < runs; run++)
                control->per_run[side][run] += row->per_run[side][run];
        }
    }
    return true;
}

static double log_growth(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return log1p(growth_of(diff, cost));
}

static double counting_variance(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return 1 / evidence_on(diff, cost, BEFORE) + 1 / evidence_on(diff, cost, AFTER);
}

static double variance_for_noise(double noise)
{
    return pow(log1p(noise) / DEVIATIONS, 2);
}

/* A neighbour that takes the core slows data in the near caches; one that takes the shared cache slows the
 * data that just fitted there. So objects move together only if they live in the same place. */
static bool in_like_caches(const struct stallmap_profile *profile, const struct object *a,
                           const struct object *b)
{
    uint64_t smaller = MIN(a->behaviour.footprint, b->behaviour.footprint),
             larger = MAX(a->behaviour.footprint, b->behaviour.footprint);
    return larger / 2 <= smaller || fits_l2(profile, larger) || cache_level_for(profile, smaller) == 4;
}

static bool is_much_kernel(const struct diff_object *row)
{
    return 4 * row->cost.kernel[BEFORE] > weight_on(&row->cost, BEFORE);
}

static bool is_like_control(const struct stallmap_diff *diff, const struct diff_object *row,
                            const struct control *control)
{
    double alike = 0;
    VEC_EACH (other, &diff->objects)
        if (other->steady && is_much_kernel(other) == is_much_kernel(row) &&
            in_like_caches(diff->sides[BEFORE].profile, row->object[BEFORE], other->object[BEFORE]))
            alike += weight_on(&other->cost, BEFORE);
    return 2 * alike >= weight_on(&control->cost, BEFORE);
}

/* How the object's ratio to the control varies from run to run, which the machine's speed does not touch. */
static struct estimate spread_against(const struct stallmap_diff *diff, const struct diff_object *row,
                                      const struct control *control)
{
    if (!diff->noise_measured)
        return (struct estimate){0, 0, INFINITY};
    struct estimate sides[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        struct series residuals = {0};
        size_t runs = diff->sides[side].runs;
        for (size_t run = 0; run < runs; run++)
            series_add(&residuals,
                       (double)runs * (row->per_run[side][run] / weight_on(&row->cost, side) -
                                       control->per_run[side][run] / weight_on(&control->cost, side)));
        sides[side] = mean_of(&residuals);
    }
    return difference_between(sides[BEFORE], sides[AFTER]);
}

/* In squared deviations, but a change counts the same however large it is. */
static double distance_from_pace(const struct stallmap_diff *diff, const struct diff_object *row, double pace)
{
    return fmin(pow(log_growth(diff, &row->cost) - pace, 2) / row->variance, DEVIATIONS * DEVIATIONS);
}

/* The pace that leaves the fewest objects changed. Of two objects either may be the one that changed, so the
 * pace is also held near to none. It is that of an object whose time stayed within the noise; only if no
 * large one did can the machine have moved further. NAN if there is none. */
static double likeliest_pace(const struct stallmap_diff *diff, double furthest)
{
    bool anchored = false;
    VEC_EACH (row, &diff->objects)
        anchored |=
            can_be_control(row) && !row->cost.change && share_on(diff, &row->cost, AFTER) >= SHARE_TO_ANCHOR;
    double best = NAN, least = INFINITY;
    VEC_EACH (row, &diff->objects) {
        double pace = log_growth(diff, &row->cost);
        if (!can_be_control(row) || share_on(diff, &row->cost, AFTER) < SHARE_TO_ANCHOR ||
            (row->cost.change && (anchored || fabs(pace) > log1p(furthest))))
            continue;
        double sum = pow(DEVIATIONS * pace / log1p(USUAL_NOISE), 2);
        VEC_EACH (other, &diff->objects)
            sum += can_be_control(other) ? distance_from_pace(diff, other, pace) : 0;
        best = sum < least ? pace : best;
        least = fmin(least, sum);
    }
    return best;
}

static bool is_steady(const struct diff_object *row)
{
    return row->steady;
}

/* Each object takes its share of the risk, so that a program with many raises no more false alarms. */
static double margin_against(const struct stallmap_diff *diff, const struct diff_object *row,
                             const struct control *control)
{
    bool alike = is_like_control(diff, row, control);
    if (!alike && !row->steady && !diff->noise_measured)
        return NAN;
    double risk = DIFF_RISK * fmax(share_on(diff, &row->cost, BEFORE), share_on(diff, &row->cost, AFTER));
    struct estimate machine = {0, variance_for_noise(diff->noise * (alike ? NOISE_BETWEEN_OBJECTS : 1)),
                               INFINITY};
    struct estimate counting = {
        0, counting_variance(diff, &row->cost) + counting_variance(diff, &control->cost), INFINITY};
    struct estimate spread = spread_against(diff, row, control);
    spread.value = 0;
    return expm1(fmax(interval_of(difference_between(machine, counting), risk).high,
                      interval_of(difference_between(machine, spread), risk).high));
}

bool find_pace(struct stallmap_diff *diff, const struct table *matches, double furthest)
{
    struct control control;
    if (!keep_runs(diff, matches) || !gather(diff, can_be_control, &control))
        return false;
    VEC_EACH (row, &diff->objects)
        if (can_be_control(row))
            row->variance =
                variance_for_noise(diff->noise * NOISE_BETWEEN_OBJECTS) +
                fmax(counting_variance(diff, &row->cost), spread_against(diff, row, &control).variance);
    double pace = likeliest_pace(diff, furthest);
    bool within_noise = false;
    VEC_EACH (row, &diff->objects) {
        row->steady = isfinite(pace) && can_be_control(row) &&
                      distance_from_pace(diff, row, pace) < DEVIATIONS * DEVIATIONS;
        within_noise |= row->steady && !row->cost.change;
    }
    if (!gather(diff, is_steady, &control))
        return false;
    /* One object that moved alone is a change, not a machine. */
    diff->pace = within_noise || control.members > 1 ? 1 + growth_of(diff, &control.cost) : NAN;
    VEC_EACH (row, &diff->objects) {
        row->steady &= !isnan(diff->pace);
        /* A control much smaller than the object may feel the machine's other load quite differently. */
        bool has_control = !isnan(diff->pace) && can_be_control(row) &&
                           4 * cost_on(diff, &control.cost, BEFORE) >= cost_on(diff, &row->cost, BEFORE);
        row->margin = has_control ? margin_against(diff, row, &control) : NAN;
    }
    return true;
}
