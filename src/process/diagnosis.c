#include "process/diagnosis.h"

enum { SAMPLES_FOR_NOTE = 20 };

const char *why_tracker_stays_out(struct binary_traits traits)
{
    return traits.is_32_bit   ? "the tracker cannot enter a 32-bit program"
           : traits.is_static ? "the tracker cannot enter a program that is linked statically"
           : traits.setuid    ? "the tracker cannot enter a setuid program"
                              : NULL;
}

static const char *why_no_sites(const struct process *process, struct binary_traits traits)
{
    switch (process->tracking) {
    case TRACKING_HEAP:
        return NULL;
    case TRACKING_BUILT_IN_ALLOCATOR:
        return "its malloc is built into the executable. Link the allocator as a shared library";
    case TRACKING_SANITIZED:
        return "a sanitizer owns its heap. Build it without -fsanitize";
    default:
        return why_tracker_stays_out(traits);
    }
}

void diagnose_at_sample(struct process *process, bool needs_registers, bool expects_tracker)
{
    if (++process->samples != SAMPLES_FOR_NOTE)
        return;
    struct binary_traits traits = process_traits(process);
    if (traits.is_32_bit && needs_registers)
        journal_note(process->modules->journal,
                     "%s has no data addresses or allocation sites: it is a 32-bit program.", process->name);
    else if (expects_tracker && traits.go)
        journal_note(process->modules->journal,
                     "%s has no allocation sites for Go's own heap, which does not come from malloc.",
                     process->name);
    else if (expects_tracker && why_no_sites(process, traits))
        journal_note(process->modules->journal, "%s has no allocation sites: %s.", process->name,
                     why_no_sites(process, traits));
}

/* Not before the end, since a program with many libraries takes a while to start its tracker. */
void diagnose_at_end(const struct process *process)
{
    enum { NEGLIGIBLE_PART = 10 };
    if (process->siteless_samples > MAX(SAMPLES_FOR_NOTE, process->samples / NEGLIGIBLE_PART) &&
        !process->traits.go)
        journal_note(process->modules->journal,
                     "%s has heap data with no site: %sit did not come from malloc, new or mmap, but for "
                     "instance from an allocator's own call such as mi_malloc, or from a second libc loaded "
                     "by dlmopen.",
                     process->name,
                     process->skips_blocks ? "its blocks were skipped (raise --overhead), or " : "");
    /* One without a name began while records were lost, and so did not inherit what its parent had. */
    if (process->samples >= SAMPLES_FOR_NOTE && process->tracking == TRACKING_ABSENT && *process->name &&
        !process->traits.go && !why_tracker_stays_out(process->traits))
        journal_note(
            process->modules->journal,
            "%s has no allocation sites: it was started without its environment, as another user or in a "
            "namespace of its own.",
            process->name);
}

void diagnose_undescribed_code(struct process *process)
{
    enum { NEGLIGIBLE_PART = 20 };
    if (++process->undescribed_samples % SAMPLES_FOR_NOTE == 0 &&
        process->undescribed_samples > process->samples / NEGLIGIBLE_PART)
        journal_note(
            process->modules->journal,
            "%s runs generated code, which has no names or data addresses until /tmp/perf-PID.map lists it "
            "(node --perf-basic-prof; jcmd PID Compiler.perfmap; python -X perf).",
            process->name);
}
