/* Tells a change from noise, of which there are two kinds. Counts of samples vary by their square root. And
 * the machine runs one program faster or slower, which moves all its objects by much the same factor. */
#include "analyze/diff/diff.h"
#include "analyze/statistics.h"

#define REPEATED_NOISE 0.1 /* a drift from one batch of runs to the next, which their spread hides */
#define CONTENDED_NOISE 3  /* times the usual: contention hangs on which cores the threads are given */
/* Caches are cold after a preemption, so this part of the noise falls on an object however small it is. */
#define NOISE_ON_ANY_OBJECT 0.03
#define CHANGE_MIN 0.02 /* of the whole */
enum { RUNS_FOR_SPREAD = 3, SHARING_SAMPLES_MIN = 10, TRACE_OF_SHARING = 10 };

static double counting_noise(const struct stallmap_diff *diff, const struct comparison *cost)
{
    /* If nothing changed, both sides drew from the same cost. */
    double before = cost_on(diff, &diff->total, BEFORE) / evidence_on(diff, &diff->total, BEFORE),
           after = cost_on(diff, &diff->total, AFTER) / evidence_on(diff, &diff->total, AFTER);
    double pooled =
        (evidence_on(diff, cost, BEFORE) + evidence_on(diff, cost, AFTER) + 1) / (1 / before + 1 / after);
    return DEVIATIONS * sqrt(pooled * (before + after));
}

static double spread_noise(const struct stallmap_diff *diff, const struct comparison *cost)
{
    struct estimate sides[SIDES];
    for (int side = BEFORE; side < SIDES; side++) {
        double runs = (double)diff->sides[side].runs;
        /* Kernel time is known by object or by run, not both. Each object's is taken to vary as all of it
         * does. */
        double deviation =
            cost->deviation[side] + cost->kernel[side] / runs * diff->sides[side].kernel_variation;
        sides[side] =
            (struct estimate){0, pow(deviation * diff->sides[side].cost_per_weight, 2) * runs, runs - 1};
    }
    return interval_of(difference_between(sides[BEFORE], sides[AFTER]), DIFF_RISK).high;
}

static double smaller_cost(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return fmin(cost_on(diff, cost, BEFORE), cost_on(diff, cost, AFTER));
}

/* `allowed` is the difference that chance and the machine can make. */
static void decide(const struct stallmap_diff *diff, struct comparison *cost, double difference,
                   double allowed)
{
    double whole = smaller_cost(diff, &diff->total);
    cost->noise = fmax(allowed + NOISE_ON_ANY_OBJECT * diff->noise * whole, CHANGE_MIN * whole);
    cost->change = !(fabs(difference) > cost->noise) ? STALLMAP_CHANGE_NONE
                   : weight_on(cost, BEFORE) == 0    ? STALLMAP_CHANGE_NEW
                   : weight_on(cost, AFTER) == 0     ? STALLMAP_CHANGE_GONE
                   : difference > 0                  ? STALLMAP_CHANGE_GREW
                                                     : STALLMAP_CHANGE_SHRANK;
}

/* `machine` is the fraction by which the machine may have moved it, and `doubt` any further cost in doubt. */
static void judge(const struct stallmap_diff *diff, struct comparison *cost, double machine, double doubt)
{
    double chance = fmax(counting_noise(diff, cost), diff->noise_measured ? spread_noise(diff, cost) : 0);
    decide(diff, cost, difference_of(diff, cost), chance + machine * smaller_cost(diff, cost) + doubt);
}

static double machine_noise(const struct stallmap_diff *diff, bool contended)
{
    return diff->noise * (contended && !diff->noise_measured ? CONTENDED_NOISE : 1);
}

static double difference_at(const struct stallmap_diff *diff, const struct comparison *cost, double pace)
{
    return cost_on(diff, cost, AFTER) - pace * cost_on(diff, cost, BEFORE);
}

/* Time that had no owner in one run may be this object's in the other. */
static double lost_to_unknown(const struct stallmap_diff *diff, const struct comparison *cost, double pace)
{
    return fmax(0, -copysign(1, difference_at(diff, cost, pace)) * difference_at(diff, &diff->unknown, pace));
}

static void judge_against_control(const struct stallmap_diff *diff, struct diff_object *row)
{
    struct comparison *cost = &row->cost;
    double difference = difference_at(diff, cost, diff->pace);
    /* With nothing known of the machine, an object whose own time stood still may be the unchanged one. */
    if (!row->steady && !diff->noise_measured && difference_of(diff, cost) / difference < 0.25)
        return;
    double base = fmin(diff->pace * cost_on(diff, cost, BEFORE), cost_on(diff, cost, AFTER));
    struct comparison paced = *cost;
    paced.paced = true;
    decide(diff, &paced, row->steady ? 0 : difference,
           row->margin * base + lost_to_unknown(diff, cost, diff->pace));
    /* A change in its own time stands, unless the control moved with it. */
    if (row->steady || paced.change || !cost->change)
        *cost = paced;
}

static bool judge_objects(struct stallmap_diff *diff, const struct table *matches, double furthest)
{
    VEC_EACH (row, &diff->objects)
        judge(diff, &row->cost, machine_noise(diff, row->contended[BEFORE] && row->contended[AFTER]),
              lost_to_unknown(diff, &row->cost, 1));
    if (!find_pace(diff, matches, furthest))
        return false;
    VEC_EACH (row, &diff->objects)
        if (!isnan(row->margin))
            judge_against_control(diff, row);
    return true;
}

/* Sharing is proved or it is not, so it takes fewer samples than a change in time. */
static void judge_sharing(const struct stallmap_diff *diff, struct comparison *cost)
{
    judge(diff, cost, fmax(diff->noise, USUAL_NOISE) * CONTENDED_NOISE, 0);
    for (int side = BEFORE; side < SIDES; side++)
        if (cost->samples[side].count >= SHARING_SAMPLES_MIN &&
            sample_share_on(diff, cost, side) >= SHARE_MIN &&
            sample_share_on(diff, cost, !side) < SHARE_MIN &&
            cost_on(diff, cost, !side) * TRACE_OF_SHARING < cost_on(diff, cost, side))
            cost->change = side == AFTER ? STALLMAP_CHANGE_NEW : STALLMAP_CHANGE_GONE;
}

static bool repeats_enough(const struct diff_side *side)
{
    return side->runs >= RUNS_FOR_SPREAD && side->runs == side->profile->inputs.count;
}

bool judge_changes(struct stallmap_diff *diff, const struct table *matches, double noise)
{
    diff->noise_measured = repeats_enough(&diff->sides[BEFORE]) && repeats_enough(&diff->sides[AFTER]);
    diff->noise = noise != 0 ? fmax(noise, 0) : diff->noise_measured ? REPEATED_NOISE : USUAL_NOISE;
    if (!judge_objects(diff, matches, noise != 0 ? diff->noise : USUAL_NOISE))
        return false;
    double contended = 0;
    VEC_EACH (finding, &diff->sharing) {
        judge_sharing(diff, &finding->cost);
        contended += smaller_cost(diff, &finding->cost);
    }
    judge(diff, &diff->total, diff->noise, contended * (machine_noise(diff, true) - diff->noise));
    /* These have no spread of their own, and are taken to vary as the whole does. */
    struct comparison *rests[] = {&diff->no_access, &diff->unknown, &diff->other_kernel};
    for (size_t i = 0; i < COUNT_OF(rests); i++) {
        for (int side = BEFORE; side < SIDES; side++)
            rests[i]->deviation[side] = diff->total.deviation[side] * sample_share_on(diff, rests[i], side);
        judge(diff, rests[i], diff->noise, 0);
    }
    return true;
}
