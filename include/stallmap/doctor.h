/* Finds out what works on a machine, by trying it. See docs/hardware.md. */
#ifndef STALLMAP_DOCTOR_H
#define STALLMAP_DOCTOR_H

#include <stallmap/machine.h>

enum stallmap_verdict {
    STALLMAP_VERDICT_WORKS,
    STALLMAP_VERDICT_ABSENT,  /* the machine has no such thing */
    STALLMAP_VERDICT_REFUSED, /* a setting or a limit is in the way */
    STALLMAP_VERDICT_FAILED,  /* it opened and then gave no answer, or a wrong one */
    STALLMAP_VERDICT_UNTRIED, /* nothing that can be read speaks against it */
};

struct stallmap_finding {
    size_t struct_size;
    const char *name;   /* a method's, or such as "breakpoints" or "counters" */
    const char *test;   /* which known answer was checked; NULL if none */
    const char *detail; /* what was seen, or the cause and its smallest remedy */
    enum stallmap_verdict verdict;
};

struct stallmap_doctor_options {
    size_t struct_size;
    const struct stallmap_machine *machine; /* a saved one is judged by its files alone */
    const char *tracker;                    /* the path of libstallmap-preload.so; found by default */
    FILE *dry_run;                          /* if set, describe the events there and try nothing */
};

struct stallmap_findings;

/* Both start short-lived child processes. `options` may be NULL. */
STALLMAP_API int stallmap_doctor_examine(const struct stallmap_doctor_options *options,
                                         struct stallmap_findings **findings, struct stallmap_error *error);
/* Runs workloads with known answers through every method that opens, and checks the counters against work of
 * known size. It takes up to half a minute. */
STALLMAP_API int stallmap_doctor_selftest(const struct stallmap_doctor_options *options,
                                          struct stallmap_findings **findings, struct stallmap_error *error);
STALLMAP_API void stallmap_findings_free(struct stallmap_findings *findings);

/* False past the last one. Its strings last as long as `findings`. */
STALLMAP_API bool stallmap_findings_get(const struct stallmap_findings *findings, size_t index,
                                        struct stallmap_finding *finding);
/* As text or JSON. */
STALLMAP_API int stallmap_findings_write(const struct stallmap_findings *findings,
                                         enum stallmap_format format, FILE *out,
                                         struct stallmap_error *error);

/* Saves what the library reads about a machine in `folder`, which must be new or empty, for use as a
 * sysroot. It holds nothing about processes, users, the host's name or serial numbers. */
STALLMAP_API int stallmap_doctor_capture(const struct stallmap_machine *machine, const char *folder,
                                         struct stallmap_error *error);

#endif
