/* The list that the doctor's checks add to. */
#ifndef DOCTOR_FINDINGS_H
#define DOCTOR_FINDINGS_H

#include "base/util.h"
#include "base/vec.h"
#include "machine/cpu.h"
#include "tracker/tracker.h"

#include <stallmap/doctor.h>

struct check_result {
    const char *name, *test; /* static */
    char *detail;
    enum stallmap_verdict verdict;
};

struct stallmap_findings {
    struct stallmap_doctor_options options;
    bool selftest;
    struct cpu_identity cpu;
    char *kernel; /* NULL if unknown */
    VEC(struct check_result) list;
    bool out_of_memory;
};

/* Runs `checks` on a new list. */
int findings_gather(const struct stallmap_doctor_options *options, void (*checks)(struct stallmap_findings *),
                    struct stallmap_findings **findings, struct stallmap_error *error);

void findings_add(struct stallmap_findings *findings, const char *name, const char *test,
                  enum stallmap_verdict verdict, const char *format, ...) PRINTF_LIKE(5, 6);
/* For something that would not open. */
void findings_add_error(struct stallmap_findings *findings, const char *name,
                        const struct stallmap_error *error);

/* With `sampling`, programs that load it sample themselves by the signal method. */
int findings_open_tracker(const struct stallmap_findings *findings, bool sampling, struct tracker **tracker,
                          struct stallmap_error *error);

/* False for a dry run or a saved machine. */
bool findings_may_try(const struct stallmap_findings *findings);

#endif
