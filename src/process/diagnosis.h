/* Says why a process has no allocation sites or no data addresses. */
#ifndef PROCESS_DIAGNOSIS_H
#define PROCESS_DIAGNOSIS_H

#include "process/process.h"

/* NULL if the executable is no obstacle. */
const char *why_tracker_stays_out(struct binary_traits traits);

void diagnose_at_sample(struct process *process, bool needs_registers, bool expects_tracker);
/* For a sample in generated code that no perf map lists. */
void diagnose_undescribed_code(struct process *process);
/* For a sample in anonymous memory that the tracker has not seen allocated. */
static inline void diagnose_data_without_site(struct process *process)
{
    process->siteless_samples++;
}
/* For a process that should have had the tracker. */
void diagnose_at_end(const struct process *process);

#endif
