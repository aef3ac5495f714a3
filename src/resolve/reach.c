/* Says why a program has no allocation sites, no data addresses or no samples. */
#include "resolve/state.h"

enum { SAMPLES_FOR_NOTE = 20 };
#define CPU_TIME_FOR_NOTE (SECOND / 10)

struct binary_traits process_traits(struct namer *namer, struct process *process)
{
    for (size_t i = 0; !process->has_traits && i < process->mappings.ranges.count; i++) {
        const struct range *range = &process->mappings.ranges.items[i];
        struct code_address code = {range->value, range->start};
        struct binary *binary =
            code.mapping && code.mapping->executable ? link_code(namer, process, code).binary : NULL;
        if (binary && (process->has_traits = binary_traits(binary).executable))
            process->traits = binary_traits(binary);
    }
    process->has_traits = true;
    return process->traits;
}

/* NULL if the file is no obstacle. */
static const char *why_tracker_stays_out(struct binary_traits traits)
{
    return traits.narrow      ? "the tracker cannot enter a 32-bit program"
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

void reach_see_sample(struct namer *namer, struct process *process, const struct stallmap_sample *sample)
{
    namer->sampled_time += sample->period;
    if (++process->samples != SAMPLES_FOR_NOTE)
        return;
    struct binary_traits traits = process_traits(namer, process);
    if (traits.narrow && !(sample->flags & STALLMAP_SAMPLE_ADDRESS) && namer->samples_time)
        namer_note(namer, "%s has no data addresses or allocation sites: it is a 32-bit program.",
                   process->name);
    else if (namer->options.expects_tracker && traits.go)
        namer_note(namer, "%s has no allocation sites for Go's own heap, which does not come from malloc.",
                   process->name);
    else if (namer->options.expects_tracker && why_no_sites(process, traits))
        namer_note(namer, "%s has no allocation sites: %s.", process->name, why_no_sites(process, traits));
}

/* Not before the end, since a program with many libraries takes a while to start its tracker. */
void reach_see_end(struct namer *namer, const struct process *process)
{
    if (namer->options.expects_tracker && process->samples >= SAMPLES_FOR_NOTE &&
        process->tracking == TRACKING_ABSENT && !process->traits.go &&
        !why_tracker_stays_out(process->traits))
        namer_note(
            namer,
            "%s has no allocation sites: it was started without its environment, as another user or in a "
            "namespace of its own.",
            process->name);
}

void reach_see_undescribed_code(struct namer *namer, struct process *process)
{
    enum { NEGLIGIBLE_PART = 20 };
    if (++process->undescribed_samples % SAMPLES_FOR_NOTE == 0 &&
        process->undescribed_samples > process->samples / NEGLIGIBLE_PART)
        namer_note(
            namer,
            "%s runs generated code, which has no names or data addresses until /tmp/perf-PID.map lists it "
            "(node --perf-basic-prof; jcmd PID Compiler.perfmap; python -X perf).",
            process->name);
}

void namer_examine_command(struct namer *namer, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    struct binary *binary;
    if (!namer->by_signal || binary_open(&(struct binary_request){.path = path}, &binary, NULL) < 0)
        return;
    const char *why = why_tracker_stays_out(binary_traits(binary));
    binary_close(binary);
    if (why)
        namer_note(namer, "The signal method cannot sample the command: %s.", why);
    namer->absence_explained = why;
}

void reach_see_totals(struct namer *namer, const struct totals_entry *totals)
{
    /* A thread that runs for less than a tick may never be sampled. */
    if (namer->by_signal && totals->final && !namer->absence_explained && !namer->has_phases &&
        !namer->lost && totals->user_time > CPU_TIME_FOR_NOTE && namer->sampled_time < totals->user_time / 2)
        namer_note(
            namer,
            "Signals sampled only %.0f%% of the user time. They miss threads that last a few milliseconds, "
            "and programs that the tracker cannot enter, such as static ones.",
            100 * (double)namer->sampled_time / (double)totals->user_time);
}
