/* Runs the experiments in rounds. A round runs each of some experiments once, and their control, in random
 * order: so a machine that speeds up or slows down favours none of them. */
#include "base/error.h"
#include "try/plan_file.h"

#include <math.h>

enum {
    USUAL_ROUNDS = 6, /* that an experiment needs for a verdict */
    ROUNDS_FOR_WHOLE = 30,
    HUNG_AFTER = 10, /* times the control's time, and as many seconds more */
};

struct round {
    struct experiment *experiments[MOST_EXPERIMENTS + 1];
    size_t count;
};

/* One run of a round. */
struct planned_run {
    struct arm *control;
    struct experiment *experiment; /* NULL for the control's own run */
};

static double expected_seconds(const struct stallmap_trial *trial, const struct arm *arm,
                               const struct arm *control)
{
    return arm->seconds.count       ? arm->seconds.mean
           : control->seconds.count ? control->seconds.mean
                                    : trial->first_seconds;
}

static size_t list_runs(const struct round *round, struct planned_run *runs)
{
    size_t count = 0;
    for (size_t i = 0; i < round->count; i++) {
        struct arm *control = round->experiments[i]->control;
        bool has_control = false;
        for (size_t n = 0; n < count; n++)
            has_control |= runs[n].control == control;
        if (!has_control)
            runs[count++] = (struct planned_run){control, NULL};
        runs[count++] = (struct planned_run){control, round->experiments[i]};
    }
    return count;
}

static struct arm *arm_of(struct planned_run planned)
{
    return planned.experiment ? &planned.experiment->arm : planned.control;
}

static double round_seconds(const struct stallmap_trial *trial, const struct round *round)
{
    struct planned_run runs[MOST_EXPERIMENTS + 3];
    double seconds = 0;
    for (size_t i = list_runs(round, runs); i-- > 0;)
        seconds += expected_seconds(trial, arm_of(runs[i]), runs[i].control);
    return seconds;
}

/* Lower goes first. Each experiment gets enough rounds for a verdict before another gets as many again, and
 * one that looks like a gain gets twice as many. */
static size_t queue_position(const struct experiment *experiment)
{
    const struct series *ratios = &experiment->log_ratios;
    bool promising = ratios->mean < -2 * sqrt(mean_of(ratios).variance);
    return ratios->count / USUAL_ROUNDS / (promising ? 2 : 1) +
           (experiment->shown.verdict == STALLMAP_TRY_FASTER);
}

static int by_queue_position(const void *left, const void *right)
{
    const struct experiment *a = *(struct experiment *const *)left, *b = *(struct experiment *const *)right;
    int order = COMPARE(queue_position(a), queue_position(b));
    order = order ? order : COMPARE(b->part_count, a->part_count);
    return order ? order : COMPARE(a, b);
}

/* Which of some objects gain matters little until it is known whether they gain together. */
static bool waits_for_whole(const struct stallmap_trial *trial, const struct experiment *part)
{
    EACH_EXPERIMENT (whole, trial) {
        bool includes = whole->proposal.remedy == part->proposal.remedy &&
                        whole->proposal.object_count > part->proposal.object_count;
        for (size_t i = 0; includes && i < part->proposal.object_count; i++)
            includes = proposal_has(&whole->proposal, part->proposal.objects[i]);
        if (includes && !is_settled(whole) && whole->log_ratios.count < ROUNDS_FOR_WHOLE)
            return true;
    }
    return false;
}

/* With little time left, a few experiments with a verdict are better than many without. */
static struct round choose_round(struct stallmap_trial *trial)
{
    struct round round = {0};
    struct stallmap_try_progress *progress = &trial->runner.progress;
    progress->experiments = trial->experiment_count;
    progress->settled = 0;
    EACH_EXPERIMENT (experiment, trial) {
        progress->settled += is_settled(experiment);
        if (!is_settled(experiment) && !waits_for_whole(trial, experiment))
            round.experiments[round.count++] = experiment;
    }
    if (trial->together.part_count && !is_settled(&trial->together))
        round.experiments[round.count++] = &trial->together;
    qsort(round.experiments, round.count, sizeof *round.experiments, by_queue_position);
    double left = seconds_left(&trial->runner);
    while (round.count > 1 && USUAL_ROUNDS * round_seconds(trial, &round) > left)
        round.count--;
    /* The profiled run can be far slower than the others, so it is no reason not to begin. */
    if (round.count && round.experiments[0]->control->seconds.count && round_seconds(trial, &round) > left) {
        round.count = 0;
        trial->runner.stopped = STOP_BUDGET;
    }
    return round;
}

static int count_run(struct arm *arm, const struct command_run *run, const struct plan_file *plan,
                     struct stallmap_error *error)
{
    uint64_t peak = run->peak_bytes ? run->peak_bytes : plan_peak_bytes(plan);
    if (peak)
        series_add(&arm->peak_bytes, (double)peak);
    series_add(&arm->seconds, arm->round_seconds = run->seconds);
    return transcript_merge(&arm->transcript, &run->transcript) ? 0 : fail_memory(error);
}

static bool check_experiment(struct stallmap_trial *trial, struct experiment *experiment,
                             const struct command_run *run, const struct plan_file *plan)
{
    if (!run->ended)
        return abandon(trial, experiment, STALLMAP_TRY_BEHAVED_DIFFERENTLY,
                       phrase("it had not ended after %.0f s", run->seconds).text);
    if (run->wait_status != trial->wait_status)
        return abandon(trial, experiment, STALLMAP_TRY_BEHAVED_DIFFERENTLY,
                       phrase("it ended with %s, not %s", ending_text(run->wait_status).text,
                              ending_text(trial->wait_status).text)
                           .text);
    struct short_text words;
    if (!plan_took_effect(plan, experiment, &words))
        return abandon(trial, experiment, STALLMAP_TRY_NOT_APPLIED, words.text);
    return experiment->shown.effect || (experiment->shown.effect = arena_string(&trial->arena, words.text));
}

/* A command that fails now and then need not cost what was measured. One that mostly fails cannot be tried.
 */
static int discard_control_run(struct stallmap_trial *trial, const struct arm *control,
                               const struct command_run *run, struct stallmap_error *error)
{
    const char *note =
        arena_format(&trial->arena, "%s ended with %s at first, but with %s in run %zu, which had no remedy",
                     trial->command, ending_text(trial->wait_status).text, ending_text(run->wait_status).text,
                     trial->runner.progress.run);
    if (note && ++trial->discarded_controls > control->seconds.count / 2)
        return fail(error, ECHILD, "%s: it must be repeatable%s%s", note,
                    *run->last_error ? ". It said: " : "", run->last_error);
    note = note ? arena_format(&trial->arena, "%s. That run is left out.", note) : NULL;
    return note && vec_push(&trial->notes, note) ? 0 : fail_memory(error);
}

static int take_result(struct stallmap_trial *trial, struct planned_run planned,
                       const struct command_run *run, const struct plan_file *plan,
                       struct stallmap_error *error)
{
    if (!run->ended && trial->runner.stopped)
        return 0;
    if (!planned.experiment && run->wait_status != trial->wait_status)
        return discard_control_run(trial, planned.control, run, error);
    if (planned.experiment && !check_experiment(trial, planned.experiment, run, plan))
        return fail_memory(error);
    return count_run(arm_of(planned), run, plan, error);
}

static int make_run(struct stallmap_trial *trial, struct planned_run planned, struct stallmap_error *error)
{
    struct plan_file plan;
    struct command_run run = {0};
    double most_seconds = planned.experiment
                              ? HUNG_AFTER * (1 + expected_seconds(trial, planned.control, planned.control))
                              : INFINITY;
    int status = plan_file_open(&plan, trial, planned.control, planned.experiment, error);
    if (status == 0)
        status = run_timed(&trial->runner, plan.environment, most_seconds, &run, error);
    if (status == 0)
        status = take_result(trial, planned, &run, &plan, error);
    transcript_free(&run.transcript);
    plan_file_close(&plan);
    return status;
}

static int run_round(struct stallmap_trial *trial, const struct round *round, unsigned *seed,
                     struct stallmap_error *error)
{
    struct planned_run runs[MOST_EXPERIMENTS + 3];
    size_t count = list_runs(round, runs);
    for (size_t i = 0; i < count; i++)
        arm_of(runs[i])->round_seconds = NAN;
    while (count && !trial->runner.stopped) {
        struct planned_run *drawn = &runs[(size_t)rand_r(seed) % count];
        TRY(make_run(trial, *drawn, error));
        *drawn = runs[--count];
    }
    for (size_t i = 0; i < round->count; i++) {
        struct experiment *experiment = round->experiments[i];
        double ratio = experiment->arm.round_seconds / experiment->control->round_seconds;
        if (!isnan(ratio))
            series_add(&experiment->log_ratios, log(ratio));
    }
    return 0;
}

/* Starts afresh when the winners change, if there is time for that. */
static bool gather_winners(struct stallmap_trial *trial)
{
    struct experiment *together = &trial->together, fresh = {.control = &trial->matching_control};
    EACH_EXPERIMENT (experiment, trial)
        if (experiment->shown.verdict == STALLMAP_TRY_FASTER && !is_outdone(trial, experiment))
            fresh.parts[fresh.part_count++] = experiment;
    bool has_time =
        USUAL_ROUNDS * round_seconds(trial, &(struct round){{&fresh}, 1}) <= seconds_left(&trial->runner);
    if (fresh.part_count < 2 || memcmp(fresh.parts, together->parts, sizeof fresh.parts) == 0 ||
        (together->log_ratios.count && !has_time))
        return true;
    transcript_free(&together->arm.transcript);
    *together = fresh;
    return describe_experiment(trial, together);
}

static bool judge_all(struct stallmap_trial *trial)
{
    EACH_EXPERIMENT (experiment, trial)
        if (!judge_experiment(trial, experiment))
            return false;
    return gather_winners(trial) &&
           (!trial->together.part_count || judge_experiment(trial, &trial->together));
}

int run_rounds(struct stallmap_trial *trial, struct stallmap_error *error)
{
    unsigned seed = (unsigned)monotonic_now();
    while (judge_all(trial)) {
        struct round round = trial->runner.stopped ? (struct round){0} : choose_round(trial);
        if (!round.count)
            return 0;
        TRY(run_round(trial, &round, &seed, error));
    }
    return fail_memory(error);
}
