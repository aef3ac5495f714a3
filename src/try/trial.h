/* The experiments of one `try`, and what is known of them so far. */
#ifndef TRY_TRIAL_H
#define TRY_TRIAL_H

#include "analyze/proposals.h"
#include "analyze/statistics.h"
#include "machine/topology.h"
#include "try/runner.h"

#define TRIAL_RISK 0.02 /* that any of a trial's intervals misses */

enum { MOST_EXPERIMENTS = 15 };

/* One way of running the command, and its runs. */
struct arm {
    struct series seconds, peak_bytes;
    struct transcript transcript;
    double round_seconds; /* in the present round; NAN until it has run */
};

struct allocator {
    const char *name, *path;
};

struct experiment {
    struct proposal proposal;
    struct allocator allocator;
    /* Of the winners together: the experiments that it applies. */
    const struct experiment *parts[MOST_EXPERIMENTS];
    size_t part_count;

    struct arm arm, *control;
    struct series log_ratios; /* to the control's run in the same round */
    bool abandoned;           /* its verdict is final, whatever else is measured */

    /* What the public struct shows. */
    struct stallmap_experiment shown;
    const char *title, *label; /* of its remedy and its data, for people */
};

struct stallmap_trial {
    struct stallmap_try_options options; /* its pointers are of no use once stallmap_try returns */
    const char *command;
    struct stallmap_profile *profile;
    struct topology topology;
    struct command_runner runner;
    int wait_status;
    double first_seconds; /* of the profiled run */

    /* A control matches the same call chains as its experiments. Another allocator needs none. */
    struct arm matching_control, plain_control;
    size_t discarded_controls; /* runs that ended otherwise than the first */
    struct experiment experiments[MOST_EXPERIMENTS], together;
    size_t experiment_count;
    const struct experiment *ranked[MOST_EXPERIMENTS];
    message_list notes;
    struct arena arena;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `each` is being declared
#define EACH_EXPERIMENT(each, trial)                                                                         \
    for (__typeof__(&*(trial)->experiments) each = (trial)->experiments;                                     \
         each < (trial)->experiments + (trial)->experiment_count; each++)
// NOLINTEND(bugprone-macro-parentheses)

/* choose.c: fills the experiments from the profile and the options. */
int choose_experiments(struct stallmap_trial *trial, struct stallmap_error *error);
/* rounds.c: runs them until all are settled or the runner stops. */
int run_rounds(struct stallmap_trial *trial, struct stallmap_error *error);

/* verdict.c. Those that return bool give false when out of memory. */
bool abandon(struct stallmap_trial *trial, struct experiment *experiment, enum stallmap_try_verdict verdict,
             const char *reason);
/* Brings the verdict and the figures up to date with the runs. */
bool judge_experiment(struct stallmap_trial *trial, struct experiment *experiment);
/* A faster winner does the same job, for some of the same objects. */
bool is_outdone(const struct stallmap_trial *trial, const struct experiment *winner);
/* More runs would tell little. */
bool is_settled(const struct experiment *experiment);

/* wording.c: fills the title, the names, the change and the setting. False when out of memory. */
bool describe_experiment(struct stallmap_trial *trial, struct experiment *experiment);

#endif
