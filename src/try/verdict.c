/* Says what an experiment's runs show. */
#include "try/trial.h"

#include <math.h>

/* Moving blocks shifts others too, which alone can change the time by this much. */
#define LEAST_CHANGE 0.02
#define NO_CHANGE 0.05 /* at most, either way */
enum { RUNS_TO_SHARPEN = 12 };

bool abandon(struct stallmap_trial *trial, struct experiment *experiment, enum stallmap_try_verdict verdict,
             const char *reason)
{
    experiment->abandoned = true;
    experiment->shown.verdict = verdict;
    experiment->shown.effect = verdict == STALLMAP_TRY_NOT_APPLIED ? NULL : experiment->shown.effect;
    return (experiment->shown.reason = arena_string(&trial->arena, reason));
}

/* The risk is divided among all that are tried, with the winners together. */
static double risk_for_each(const struct stallmap_trial *trial)
{
    size_t tried = 0;
    EACH_EXPERIMENT (experiment, trial)
        tried += experiment->shown.verdict != STALLMAP_TRY_NOT_APPLIED;
    return TRIAL_RISK / (double)(tried > 1 ? tried + 1 : 1);
}

/* Judged afresh each time, since a later control may show that a line varies by itself. */
static bool judge_output(struct stallmap_trial *trial, struct experiment *experiment)
{
    const struct transcript *controls = &experiment->control->transcript;
    if (controls->runs < FIRST_LOOK || !experiment->arm.transcript.runs)
        return true;
    for (size_t output = 0; output < OUTPUTS; output++) {
        size_t line = transcript_departure(controls, &experiment->arm.transcript, output);
        if (!line)
            continue;
        experiment->shown.verdict = STALLMAP_TRY_BEHAVED_DIFFERENTLY;
        return (experiment->shown.reason =
                    arena_format(&trial->arena, "line %zu of its %s differs from the %zu runs with no remedy",
                                 line, output ? "stderr" : "stdout", controls->runs));
    }
    return true;
}

static void judge_time(const struct stallmap_trial *trial, struct experiment *experiment)
{
    struct stallmap_experiment *shown = &experiment->shown;
    struct interval interval = running_interval(&experiment->log_ratios, risk_for_each(trial));
    shown->ratio = experiment->log_ratios.count ? exp(experiment->log_ratios.mean) : NAN;
    if (isfinite(exp(interval.high))) {
        shown->low = exp(interval.low);
        shown->high = exp(interval.high);
    }
    if (experiment->arm.peak_bytes.count && experiment->control->peak_bytes.count)
        shown->peak_change_bytes = experiment->arm.peak_bytes.mean - experiment->control->peak_bytes.mean;
    if (shown->high < 1 - LEAST_CHANGE)
        shown->verdict = STALLMAP_TRY_FASTER;
    else if (shown->low > 1 + LEAST_CHANGE)
        shown->verdict = STALLMAP_TRY_SLOWER;
    else if (shown->low >= 1 - NO_CHANGE && shown->high <= 1 + NO_CHANGE)
        shown->verdict = STALLMAP_TRY_NO_CHANGE;
    else
        shown->reason = experiment->log_ratios.count >= LAST_LOOK   ? "the runs vary too much to tell"
                        : trial->runner.stopped == STOP_INTERRUPTED ? "it was interrupted"
                                                                    : "the budget ran out";
}

bool judge_experiment(struct stallmap_trial *trial, struct experiment *experiment)
{
    struct stallmap_experiment *shown = &experiment->shown;
    shown->runs = experiment->arm.seconds.count;
    shown->ratio = shown->low = shown->high = shown->peak_change_bytes = NAN;
    if (experiment->abandoned)
        return true;
    shown->verdict = STALLMAP_TRY_UNCLEAR;
    shown->reason = NULL;
    if (!judge_output(trial, experiment))
        return false;
    if (shown->verdict == STALLMAP_TRY_UNCLEAR) {
        shown->runs = experiment->log_ratios.count;
        judge_time(trial, experiment);
    }
    return true;
}

bool is_settled(const struct experiment *experiment)
{
    const struct stallmap_experiment *shown = &experiment->shown;
    if (experiment->log_ratios.count >= LAST_LOOK)
        return true;
    if (shown->verdict != STALLMAP_TRY_FASTER)
        return shown->verdict != STALLMAP_TRY_UNCLEAR;
    /* A gain is worth a few more runs, to tell its size. */
    return experiment->log_ratios.count >= RUNS_TO_SHARPEN ||
           log(shown->high / shown->ratio) <= fmax(NO_CHANGE, -log(shown->ratio) / 4);
}

/* An object can have one remedy of each family. */
static enum stallmap_remedy family_of(enum stallmap_remedy remedy)
{
    return remedy == STALLMAP_REMEDY_INTERLEAVE ? STALLMAP_REMEDY_BIND
           : remedy == STALLMAP_REMEDY_POOL     ? STALLMAP_REMEDY_SEPARATE
                                                : remedy;
}

static bool exclude_each_other(const struct proposal *a, const struct proposal *b)
{
    bool overlap = !a->object_count;
    for (size_t i = 0; i < a->object_count; i++)
        overlap |= proposal_has(b, a->objects[i]);
    return overlap && family_of(a->remedy) == family_of(b->remedy);
}

bool is_outdone(const struct stallmap_trial *trial, const struct experiment *winner)
{
    EACH_EXPERIMENT (other, trial)
        if (other->shown.verdict == STALLMAP_TRY_FASTER && other->shown.ratio < winner->shown.ratio &&
            exclude_each_other(&other->proposal, &winner->proposal))
            return true;
    return false;
}
