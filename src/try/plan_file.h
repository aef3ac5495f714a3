/* The runner's end of a plan: writes it for one run, and reads what came of it. */
#ifndef TRY_PLAN_FILE_H
#define TRY_PLAN_FILE_H

#include "try/trial.h"

struct plan_file {
    int descriptor;
    struct remedy_plan *plan;
    char **environment; /* that has the command follow it */
    struct arena arena;
};

/* For a run of `applied`, or of `control` itself if that is NULL. Close it whatever this returns. */
int plan_file_open(struct plan_file *file, const struct stallmap_trial *trial, const struct arm *control,
                   const struct experiment *applied, struct stallmap_error *error);
void plan_file_close(struct plan_file *file);

/* After the run. Returns whether the remedy took effect, and gives the evidence or why not. */
bool plan_took_effect(const struct plan_file *file, const struct experiment *experiment,
                      struct short_text *words);
/* The most memory that one process held; 0 if none could tell. */
uint64_t plan_peak_bytes(const struct plan_file *file);

#endif
