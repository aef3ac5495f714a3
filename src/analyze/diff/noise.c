/* Tells a change from noise, of which there are two kinds. Counts of samples vary by their square root. And
 * the machine runs one program faster or slower, which moves all its objects by much the same factor. */
#include "analyze/diff/diff.h"

#include <math.h>

#define USUAL_NOISE 0.6       /* identical runs differ this much on a shared machine */
#define REPEATED_NOISE 0.1    /* a drift from one batch of runs to the next, which their spread hides */
#define OWN_PART_OF_NOISE 0.3 /* how far an object strays from the rest of its program */
#define CONTENDED_NOISE 3     /* times the usual: contention hangs on which cores the threads are given */
#define STRAY 0.03 /* of the noise falls on any object, however small: caches are cold after a preemption */
#define CHANGE_MIN 0.02 /* of the whole */
#define SHARE_MIN 0.01
#define DEVIATIONS 3.0
enum { RUNS_FOR_SPREAD = 3, SHARING_SAMPLES_MIN = 10, TRACE_OF_SHARING = 10 };

static double counting_noise(const struct stallmap_diff *diff, const struct comparison *cost)
{
    /* If nothing changed, both sides drew from the same cost. */
    double before = cost_on(diff, &diff->total, BEFORE) / (double)diff->total.samples[BEFORE].count,
           after = cost_on(diff, &diff->total, AFTER) / (double)diff->total.samples[AFTER].count;
    double pooled =
        (double)(cost->samples[BEFORE].count + cost->samples[AFTER].count + 1) / (1 / before + 1 / after);
    return DEVIATIONS * sqrt(pooled * (before + after));
}

/* Welch's test at 99%. */
static double spread_noise(const struct stallmap_diff *diff, const struct comparison *cost)
{
    static const double student[] = {63.7, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17};
    double variance = 0, weight = 0;
    for (int side = BEFORE; side < SIDES; side++) {
        double runs = (double)diff->sides[side].runs;
        double own = pow(cost->deviation[side] * diff->sides[side].cost_per_weight, 2) * runs;
        variance += own;
        weight += own * own / (runs - 1);
    }
    if (!(weight > 0))
        return 0;
    double freedom = fmax(1, round(variance * variance / weight));
    size_t known = COUNT_OF(student);
    return sqrt(variance) * (freedom > (double)known ? 2.58 + 6 / freedom : student[(size_t)freedom - 1]);
}

static double smaller_cost(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return fmin(cost_on(diff, cost, BEFORE), cost_on(diff, cost, AFTER));
}

/* `machine` is the fraction by which the machine may have moved it, and `doubt` any further cost in doubt. */
static void judge(const struct stallmap_diff *diff, struct comparison *cost, double machine, double doubt)
{
    double chance = fmax(counting_noise(diff, cost), diff->noise_measured ? spread_noise(diff, cost) : 0);
    double whole = smaller_cost(diff, &diff->total);
    cost->noise = fmax(chance + machine * smaller_cost(diff, cost) + doubt + STRAY * diff->noise * whole,
                       CHANGE_MIN * whole);
    double difference = difference_of(diff, cost);
    cost->change = !(fabs(difference) > cost->noise) ? STALLMAP_CHANGE_NONE
                   : !cost->samples[BEFORE].count    ? STALLMAP_CHANGE_NEW
                   : !cost->samples[AFTER].count     ? STALLMAP_CHANGE_GONE
                   : difference > 0                  ? STALLMAP_CHANGE_GREW
                                                     : STALLMAP_CHANGE_SHRANK;
}

static double machine_noise(const struct stallmap_diff *diff, bool contended)
{
    return diff->noise * (contended && !diff->noise_measured ? CONTENDED_NOISE : 1);
}

/* Time that had no owner in one run may be this object's in the other. */
static double lost_to_unknown(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return fmax(0, -copysign(1, difference_of(diff, cost)) * difference_of(diff, &diff->unknown));
}

/* If the rest of the program kept its pace then so did the machine, and a smaller change can be believed. */
static void judge_against_rest(const struct stallmap_diff *diff, struct comparison *cost,
                               struct comparison rest)
{
    for (int side = BEFORE; side < SIDES; side++)
        rest.samples[side] = sum_minus(rest.samples[side], cost->samples[side]);
    double base = smaller_cost(diff, &rest);
    /* Code that waits for no memory does not feel the machine's neighbours as data does. */
    if (base < smaller_cost(diff, cost) / 4)
        return;
    double along = copysign(1, difference_of(diff, cost)) * difference_of(diff, &rest);
    double drift = fmax(0, along + counting_noise(diff, &rest) / 2) / base;
    double machine = (1 + drift) * (1 + diff->noise * OWN_PART_OF_NOISE) - 1;
    if (machine < diff->noise)
        judge(diff, cost, machine, lost_to_unknown(diff, cost));
}

static void judge_objects(struct stallmap_diff *diff)
{
    struct comparison steady = {0};
    VEC_EACH (row, &diff->objects) {
        judge(diff, &row->cost, machine_noise(diff, row->contended[BEFORE] && row->contended[AFTER]),
              lost_to_unknown(diff, &row->cost));
        for (int side = BEFORE; side < SIDES && !row->cost.change; side++)
            sum_add(&steady.samples[side], row->cost.samples[side]);
    }
    VEC_EACH (row, &diff->objects)
        if (!row->cost.change && !row->contended[BEFORE] && !row->contended[AFTER])
            judge_against_rest(diff, &row->cost, steady);
}

/* Sharing is proved or it is not, so it takes fewer samples than a change in time. */
static void judge_sharing(const struct stallmap_diff *diff, struct comparison *cost)
{
    judge(diff, cost, fmax(diff->noise, USUAL_NOISE) * CONTENDED_NOISE, 0);
    for (int side = BEFORE; side < SIDES; side++)
        if (cost->samples[side].count >= SHARING_SAMPLES_MIN && share_on(diff, cost, side) >= SHARE_MIN &&
            share_on(diff, cost, !side) < SHARE_MIN &&
            cost_on(diff, cost, !side) * TRACE_OF_SHARING < cost_on(diff, cost, side))
            cost->change = side == AFTER ? STALLMAP_CHANGE_NEW : STALLMAP_CHANGE_GONE;
}

static bool repeats_enough(const struct diff_side *side)
{
    return side->runs >= RUNS_FOR_SPREAD && side->runs == side->profile->inputs.count;
}

void judge_changes(struct stallmap_diff *diff, double noise)
{
    diff->noise_measured = repeats_enough(&diff->sides[BEFORE]) && repeats_enough(&diff->sides[AFTER]);
    diff->noise = noise != 0 ? fmax(noise, 0) : diff->noise_measured ? REPEATED_NOISE : USUAL_NOISE;
    judge_objects(diff);
    double contended = 0;
    VEC_EACH (finding, &diff->sharing) {
        judge_sharing(diff, &finding->cost);
        contended += smaller_cost(diff, &finding->cost);
    }
    judge(diff, &diff->total, diff->noise, contended * (machine_noise(diff, true) - diff->noise));
    /* These two have no spread of their own, and are taken to vary as the whole does. */
    struct comparison *rests[] = {&diff->no_access, &diff->unknown};
    for (size_t i = 0; i < COUNT_OF(rests); i++) {
        for (int side = BEFORE; side < SIDES; side++)
            rests[i]->deviation[side] = diff->total.deviation[side] * share_on(diff, rests[i], side);
        judge(diff, rests[i], diff->noise, 0);
    }
}
