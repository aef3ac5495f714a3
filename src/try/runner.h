/* Runs the command again and again with the same input, within a budget. */
#ifndef TRY_RUNNER_H
#define TRY_RUNNER_H

#include "base/text.h"
#include "try/transcript.h"

#include <stallmap/try.h>
#include <sys/types.h>

enum stop_cause { STOP_NONE, STOP_BUDGET, STOP_INTERRUPTED };

struct command_runner {
    const struct stallmap_try_options *options;
    off_t input_start;
    uint64_t began;
    struct stallmap_try_progress progress;
    enum stop_cause stopped;
};

struct command_run {
    bool ended; /* by itself; else it was killed, and the rest means nothing */
    int wait_status;
    double seconds;
    uint64_t peak_bytes; /* 0 if unknown */
    struct transcript transcript;
    char last_error[200]; /* the last line of its stderr */
};

int runner_start(struct command_runner *runner, const struct stallmap_try_options *options,
                 struct stallmap_error *error);
/* Notes in its progress how long everything took. */
void runner_finish(struct command_runner *runner);
/* Infinite until there is a budget. */
double seconds_left(const struct command_runner *runner);

/* Both leave `run` with a transcript to free, whatever they return. */
int run_profiled(struct command_runner *runner, struct stallmap_profile *profile, struct command_run *run,
                 struct stallmap_error *error);
int run_timed(struct command_runner *runner, char *const *environment, double most_seconds,
              struct command_run *run, struct stallmap_error *error);

/* "status 3", "signal 11 (Segmentation fault)". */
struct short_text ending_text(int wait_status);

#endif
