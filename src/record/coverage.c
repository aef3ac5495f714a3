#include "record/coverage.h"

#include "process/diagnosis.h"

#include <math.h>

#define CPU_TIME_FOR_NOTE (SECOND / 10)
#define LONGEST_TICK (10 * MILLISECOND)
#define TOLERANCE 0.2

void coverage_see(struct run_coverage *coverage, const struct event *event)
{
    const struct stallmap_sample *sample = &event->sample.taken;
    switch (event->kind) {
    case EVENT_SAMPLE:
        if (sample->flags & (SAMPLE_PROBED | STALLMAP_SAMPLE_FETCH))
            break;
        if (sample->unit != STALLMAP_UNIT_CPU_TIME) {
            coverage->other_samples++;
            break;
        }
        *(sample->flags & STALLMAP_SAMPLE_KERNEL ? &coverage->kernel_time : &coverage->user_time) +=
            sample->period;
        break;
    case EVENT_LOST:
        if (event->lost.what == LOSS_THREADS)
            journal_note(coverage->journal,
                         "Some threads have no samples, because `ulimit -i` left no timer for them.");
        else if (event->lost.what == LOSS_RECORDS)
            journal_note(coverage->journal, "The recorder fell behind, and missed some mappings, threads or "
                                            "page faults: names may be missing.");
        else
            *(event->lost.what == LOSS_THROTTLED ? &coverage->throttled : &coverage->lost) +=
                event->lost.count;
        break;
    case EVENT_EXIT:
        coverage->ended_threads++;
        break;
    case EVENT_PHASE_BEGIN:
    case EVENT_PHASE_END:
        coverage->has_phases = true;
        coverage->open_phases =
            event->kind == EVENT_PHASE_BEGIN ? coverage->open_phases + 1 : MAX(coverage->open_phases, 1) - 1;
        journal_note(coverage->journal, "Only the phases that the program marked were profiled.");
        break;
    default:
        break;
    }
}

void coverage_examine_command(struct run_coverage *coverage, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    struct binary *binary;
    if (coverage->method != STALLMAP_METHOD_SIGNAL ||
        binary_open(&(struct binary_request){.path = path}, &binary, NULL) < 0)
        return;
    const char *why = why_tracker_stays_out(binary_traits(binary));
    binary_close(binary);
    if (why)
        journal_note(coverage->journal, "The signal method cannot sample the command: %s.", why);
    coverage->absence_explained = why;
}

static const char *cause_of_shortfall(const struct run_coverage *coverage, double missing)
{
    double period = coverage->frequency ? (double)SECOND / coverage->frequency : (double)LONGEST_TICK;
    if (coverage->throttled)
        return "The kernel held sampling back: lower --frequency";
    if ((double)coverage->lost * period > missing / 2)
        return "The recorder fell behind: lower --frequency, or raise `ulimit -l`";
    /* What a thread has run since its last sample is lost when it ends. */
    if ((double)coverage->ended_threads * period > missing / 2)
        return coverage->method == STALLMAP_METHOD_SIGNAL
                   ? "Signals miss threads and processes that last a few milliseconds: use --method timer"
                   : "Many threads or processes ended before their next sample: raise --frequency";
    if (coverage->method == STALLMAP_METHOD_SIGNAL)
        return "Signals miss programs that the tracker cannot enter, such as static ones: use --method timer";
    return coverage->user_time ? "Setuid programs cannot be sampled, and an emulator drops interrupts that "
                                 "come too fast: record as that user, or lower --frequency"
                               : "The hardware sampler saw little of the run: use --method timer";
}

static void compare_with_cpu_time(const struct run_coverage *coverage, const struct totals_entry *totals)
{
    double user = (double)totals->user_time, system = (double)totals->system_time;
    bool sees_kernel = coverage->kernel_time || coverage->method == STALLMAP_METHOD_SIGNAL;
    double used = sees_kernel ? user + system : user,
           sampled = (double)(coverage->user_time + coverage->kernel_time);
    /* Hardware counts operations, but at a set frequency its samples still come evenly in time. */
    bool is_timed = sampled > 0 || coverage->method >= STALLMAP_METHOD_TIMER;
    /* PEBS sees nothing of code without slow loads. */
    if (!is_timed && coverage->frequency && coverage->method == STALLMAP_METHOD_IBS)
        sampled = (double)coverage->other_samples * SECOND / coverage->frequency;
    else if (!is_timed && coverage->other_samples)
        return;
    /* The kernel divides CPU time into user and system by sampling too, at each tick. */
    double noise = sees_kernel ? 0 : 3 * sqrt(LONGEST_TICK * user * system / (user + system + 1));
    if (used < CPU_TIME_FOR_NOTE || fabs(sampled - used) < MAX(TOLERANCE * used, noise) ||
        (!is_timed && sampled > used))
        return;
    journal_note(
        coverage->journal, "The samples stand for %.0f%% of the %s time, so shares may be skewed. %s.",
        100 * sampled / used, sees_kernel ? "CPU" : "user",
        sampled < used ? cause_of_shortfall(coverage, used - sampled)
                       : "The timer also runs while a virtual machine waits for its host, and in children "
                         "that nobody waits for: record on a quieter host, or record the child itself");
}

void coverage_total(struct run_coverage *coverage, struct totals_entry *totals)
{
    totals->lost = coverage->lost;
    totals->throttled = coverage->throttled;
    if (totals->final && totals->has_cpu_time && !coverage->absence_explained && !coverage->has_phases)
        compare_with_cpu_time(coverage, totals);
    if (totals->final && coverage->second_method && !coverage->other_samples &&
        coverage->user_time > CPU_TIME_FOR_NOTE)
        journal_note(coverage->journal,
                     "The hardware sampler (%s) gave no samples, so this is the timer's report alone, "
                     "without cache levels or latencies: see `stallmap doctor --selftest`.",
                     stallmap_method_name(coverage->second_method));
}
