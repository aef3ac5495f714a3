/* The parts of the self-test, each of which adds its findings. */
#ifndef DOCTOR_SELFTEST_H
#define DOCTOR_SELFTEST_H

#include "doctor/findings.h"

#include <limits.h>
#include <stallmap/sample.h>

/* loops.c: checks single samples of our own loops. False if the method did not open. */
bool test_loops(struct stallmap_findings *findings, enum stallmap_method method);

/* unpack.c: writes the program built from workloads.c to a temporary file, for the caller to remove. */
int unpack_workloads(char path[PATH_MAX], struct stallmap_error *error);

/* profiles.c: records that program and checks the profile. `name` is static. */
void test_workloads(struct stallmap_findings *findings, const char *program, enum stallmap_method method,
                    const char *name);

/* counts.c: compares counts with work of known size. */
void test_counters(struct stallmap_findings *findings);
void test_uncore(struct stallmap_findings *findings);

#endif
