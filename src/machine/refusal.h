/* Why the kernel refused an event, in words that a user can act on. */
#ifndef MACHINE_REFUSAL_H
#define MACHINE_REFUSAL_H

#include "machine/gate.h"

#include <stallmap/machine.h>

/* Describes a failed gate_open of `what` with the errno's name, the setting behind it and the smallest
 * remedy. `status` is what gate_open returned, and is returned again. */
int explain_refusal(const struct stallmap_machine *machine, int status, const char *what,
                    const struct perf_event_attr *attr, pid_t pid, struct stallmap_error *error);

/* Fails likewise if the machine's files say that `attr` could not be opened on one's own process. */
int predict_refusal(const struct stallmap_machine *machine, const char *what,
                    const struct perf_event_attr *attr, struct stallmap_error *error);

/* Whether the CPU's own counters are there: false in most virtual machines. */
bool machine_has_core_pmu(const struct stallmap_machine *machine);

#endif
