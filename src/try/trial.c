/* The public functions, and the course of a trial: one profiled run, then rounds of experiments. */
#include "try/trial.h"

#include "base/error.h"
#include "base/sized.h"
#include "tracker/environment.h"

#include <math.h>
#include <sys/wait.h>

enum { USUAL_RUNS = 40, LEAST_USUAL_BUDGET = 60, MOST_USUAL_BUDGET = 600 };

static int check_options(const struct stallmap_try_options *options, struct stallmap_error *error)
{
    if (!options->command || !options->command[0])
        return fail(error, EINVAL, "no command was given");
    if (!(options->budget_seconds >= 0))
        return fail(error, EINVAL, "the budget cannot be negative");
    for (size_t i = 0; i < options->request_count; i++)
        if (!stallmap_remedy_name(options->requests[i].remedy))
            return fail(error, EINVAL, "there is no remedy %u", options->requests[i].remedy);
    /* A missing library should not be found out only after a long profiled run. */
    struct arena arena = {0};
    int status =
        remedies_make_environment(&arena, options->tracker, (char[]){"="}, NULL, &(char **){NULL}, error);
    arena_free(&arena);
    return status;
}

static int take_first_run(struct stallmap_trial *trial, const struct command_run *run,
                          struct stallmap_error *error)
{
    trial->first_seconds = run->seconds;
    if (isnan(trial->runner.progress.budget_seconds))
        trial->runner.progress.budget_seconds =
            ceil(fmax(LEAST_USUAL_BUDGET, fmin(USUAL_RUNS * run->seconds, MOST_USUAL_BUDGET)));
    if (!run->ended || !run->wait_status)
        return 0;
    trial->wait_status = run->wait_status;
    const char *said = *run->last_error ? ". It said: " : "";
    if (WIFSIGNALED(run->wait_status))
        return fail(error, ECHILD, "%s ended with %s before any remedy was tried%s%s", trial->command,
                    ending_text(run->wait_status).text, said, run->last_error);
    const char *note = arena_format(&trial->arena, "With no remedy the command ends with %s%s%s",
                                    ending_text(run->wait_status).text, *said ? said : ".", run->last_error);
    return note && vec_push(&trial->notes, note) ? 0 : fail_memory(error);
}

static int by_gain(const void *left, const void *right)
{
    static const int places[] = {[STALLMAP_TRY_FASTER] = 0,
                                 [STALLMAP_TRY_UNCLEAR] = 1,
                                 [STALLMAP_TRY_NO_CHANGE] = 1,
                                 [STALLMAP_TRY_SLOWER] = 2,
                                 [STALLMAP_TRY_BEHAVED_DIFFERENTLY] = 3,
                                 [STALLMAP_TRY_NOT_APPLIED] = 4};
    const struct experiment *a = *(const struct experiment *const *)left,
                            *b = *(const struct experiment *const *)right;
    int order = COMPARE(places[a->shown.verdict], places[b->shown.verdict]);
    order = order ? order : COMPARE(fmin(a->shown.ratio, INFINITY), fmin(b->shown.ratio, INFINITY));
    return order ? order : COMPARE(a, b);
}

static bool is_any_applicable(const struct stallmap_trial *trial)
{
    EACH_EXPERIMENT (experiment, trial)
        if (!experiment->abandoned)
            return true;
    return false;
}

static int conduct(struct stallmap_trial *trial, struct stallmap_error *error)
{
    TRY(check_options(&trial->options, error));
    if (!(trial->command = arena_string(&trial->arena, trial->options.command[0])))
        return fail_memory(error);
    TRY(runner_start(&trial->runner, &trial->options, error));
    TRY(topology_read(NULL, &trial->topology, error));
    TRY(stallmap_profile_new(NULL, &trial->profile, error));
    struct command_run run;
    int status = run_profiled(&trial->runner, trial->profile, &run, error);
    transcript_free(&run.transcript);
    TRY(status);
    USE_C_LOCALE();
    TRY(take_first_run(trial, &run, error));
    TRY(choose_experiments(trial, error));
    /* The profile's notes tell why, such as a static program or an allocator of its own. */
    if (!is_any_applicable(trial) &&
        !vec_append(&trial->notes, trial->profile->notes.items, trial->profile->notes.count))
        return fail_memory(error);
    TRY(run_rounds(trial, error));
    for (size_t i = 0; i < trial->experiment_count; i++)
        trial->ranked[i] = &trial->experiments[i];
    qsort(trial->ranked, trial->experiment_count, sizeof *trial->ranked, by_gain);
    runner_finish(&trial->runner);
    return 0;
}

int stallmap_try(const struct stallmap_try_options *options, struct stallmap_trial **trial,
                 struct stallmap_error *error)
{
    struct stallmap_trial *made = calloc(1, sizeof *made);
    int status = made ? sized_read(&made->options, sizeof made->options, options, error) : fail_memory(error);
    if (status == 0)
        status = conduct(made, error);
    if (status < 0)
        stallmap_trial_free(made);
    *trial = status < 0 ? NULL : made;
    return status;
}

void stallmap_trial_free(struct stallmap_trial *trial)
{
    if (!trial)
        return;
    EACH_EXPERIMENT (experiment, trial)
        transcript_free(&experiment->arm.transcript);
    transcript_free(&trial->together.arm.transcript);
    transcript_free(&trial->matching_control.transcript);
    transcript_free(&trial->plain_control.transcript);
    stallmap_profile_free(trial->profile);
    topology_free(&trial->topology);
    vec_free(&trial->notes);
    arena_free(&trial->arena);
    free(trial);
}

int stallmap_trial_wait_status(const struct stallmap_trial *trial)
{
    return trial->wait_status;
}

const struct stallmap_profile *stallmap_trial_profile(const struct stallmap_trial *trial)
{
    return trial->profile;
}

bool stallmap_trial_experiment(const struct stallmap_trial *trial, size_t index,
                               struct stallmap_experiment *experiment)
{
    if (index < trial->experiment_count)
        sized_write(experiment, &trial->ranked[index]->shown, sizeof *experiment);
    return index < trial->experiment_count;
}

bool stallmap_trial_together(const struct stallmap_trial *trial, struct stallmap_experiment *experiment)
{
    if (trial->together.part_count)
        sized_write(experiment, &trial->together.shown, sizeof *experiment);
    return trial->together.part_count;
}
