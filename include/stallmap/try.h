/* Applies remedies to a command's hot data from outside, and measures what each one gains. */
#ifndef STALLMAP_TRY_H
#define STALLMAP_TRY_H

#include <stallmap/profile.h>

enum stallmap_remedy {
    STALLMAP_REMEDY_KEEP,     /* a site's freed blocks are kept for its next request */
    STALLMAP_REMEDY_SEPARATE, /* each of a site's small blocks gets cache lines of its own */
    STALLMAP_REMEDY_POOL,     /* a site's small blocks lie side by side, in the order of allocation */
    STALLMAP_REMEDY_HUGE_PAGES,
    STALLMAP_REMEDY_BIND,
    STALLMAP_REMEDY_INTERLEAVE,
    STALLMAP_REMEDY_ALLOCATOR,
};

enum stallmap_try_verdict {
    STALLMAP_TRY_UNCLEAR,
    STALLMAP_TRY_FASTER,
    STALLMAP_TRY_SLOWER,
    STALLMAP_TRY_NO_CHANGE,
    STALLMAP_TRY_NOT_APPLIED,
    STALLMAP_TRY_BEHAVED_DIFFERENTLY,
};

/* These return NULL past the last value. */
STALLMAP_API const char *stallmap_remedy_name(enum stallmap_remedy remedy);
STALLMAP_API const char *stallmap_try_verdict_name(enum stallmap_try_verdict verdict);

/* Tries a remedy whether or not the profile calls for it. */
struct stallmap_try_request {
    enum stallmap_remedy remedy;
    /* NULL for the likeliest objects. Else a name, a variable, an allocating function or a shell pattern; or
     * the allocator's name. */
    const char *object;
};

/* Later releases may add fields. */
struct stallmap_try_progress {
    double seconds, budget_seconds; /* the budget is NAN until it is chosen */
    size_t run;                     /* the one under way; the first is profiled */
    size_t experiments, settled;
};

struct stallmap_try_options {
    size_t struct_size;
    char *const *command; /* is run many times; its output is compared, and not shown */
    FILE *input;          /* a regular file, which each run reads from its present offset; NULL for none */
    /* For all the runs together. By default the time of 40 runs, but from 1 to 10 minutes. */
    double budget_seconds;
    /* If there are any, nothing else is tried. */
    const struct stallmap_try_request *requests;
    size_t request_count;
    const char *tracker; /* as for a recorder; libstallmap-remedies.so must lie beside it */
    /* Called several times a second. If it returns false, the run is killed and the trial ends. */
    bool (*progress)(void *context, const struct stallmap_try_progress *progress);
    void *context;
};

struct stallmap_trial;

/* Profiles the command, and runs the experiments. Gives what is known so far if it is stopped or the budget
 * ends. Fails with -ENOENT if there is no such command, -ENOEXEC if it cannot be run, and -ECHILD if it does
 * not end the same way each time. SIGCHLD must not be ignored. */
STALLMAP_API int stallmap_try(const struct stallmap_try_options *options, struct stallmap_trial **trial,
                              struct stallmap_error *error);
STALLMAP_API void stallmap_trial_free(struct stallmap_trial *trial);

/* How the command ends with no remedy, as waitpid gives it; 0 if no run ended. */
STALLMAP_API int stallmap_trial_wait_status(const struct stallmap_trial *trial);
/* The profile from which the experiments were chosen. It belongs to the trial. */
STALLMAP_API const struct stallmap_profile *stallmap_trial_profile(const struct stallmap_trial *trial);

/* The strings are untrusted, and last as long as the trial. Numbers are NAN where they were not measured. */
struct stallmap_experiment {
    size_t struct_size;
    enum stallmap_remedy remedy; /* 0 for the winners together */
    enum stallmap_try_verdict verdict;
    const char *object;
    const char *variable;    /* NULL if unknown */
    double ratio, low, high; /* time with the remedy over time without, and its interval */
    size_t runs;
    double peak_change_bytes;
    const char *change;  /* to the source, in words */
    const char *setting; /* that does the like without a change; NULL if there is none */
    const char *effect;  /* the evidence that it was applied; else NULL */
    const char *reason;  /* why it is unclear, was not applied or behaved differently; else NULL */
};

/* The largest gain comes first. False past the last. */
STALLMAP_API bool stallmap_trial_experiment(const struct stallmap_trial *trial, size_t index,
                                            struct stallmap_experiment *experiment);
/* All the winners at once. False if there were not several. */
STALLMAP_API bool stallmap_trial_together(const struct stallmap_trial *trial,
                                          struct stallmap_experiment *experiment);

/* As text or JSON, or as HTML together with the profile. `options` may be NULL. */
STALLMAP_API int stallmap_trial_write(const struct stallmap_trial *trial,
                                      const struct stallmap_report_options *options, FILE *out,
                                      struct stallmap_error *error);

#endif
