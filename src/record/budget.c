#include "record/budget.h"

#include "machine/files.h"
#include "sample/source.h"
#include "tracker/tracker.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

/* The most that each may take of the budget. */
#define TIMER_PART 0.5
#define PROBE_PART 0.3
#define TRACKER_PART 0.3
#define LEAST_TRACKER_PART 0.05

/* No sample can land in the timer's or a breakpoint's own interrupt, so these costs are taken as known, in
 * nanoseconds. Setting a timer, which the kernel does at each switch of a sampled thread, leaves a virtual
 * machine. */
#define VIRTUAL_INTERRUPT_COST 12000
#define VIRTUAL_SWITCH_COST 3000
#define INTERRUPT_COST 3000
#define SWITCH_COST 300
#define FAULT_SAMPLE_COST 1000
/* While a thread has breakpoints, each switch sets the debug registers too. */
#define ARMED_TIME (15 * MILLISECOND)
#define ARMED_SWITCH_FACTOR 3
/* To follow a block from start to end. Samples in the tracker correct the guess, within these bounds. */
#define LEAST_BLOCK_COST 100.0
#define MOST_BLOCK_COST 1000.0
#define GUESSED_BLOCKS 20000
#define GROWTH_COST 250 /* the same for one of many that stay, which are freed only later */

#define SHORTEST_RUN ((double)SECOND) /* a shorter one may cost as much as this one */
#define REVIEW_INTERVAL (50 * MILLISECOND)
#define FADING 0.98 /* at each review */

enum {
    MOST_ONE_IN = 16,
    SAMPLES_BEFORE_RESTING = 100,
    AMPLE_SAMPLES = 60000, /* from here on, the timer's rate falls with the root of their number */
};

static bool is_virtual_machine(void)
{
#ifdef __x86_64__
    unsigned features[4];
    return __get_cpuid(1, &features[0], &features[1], &features[2], &features[3]) && features[2] >> 31;
#else
    return false; /* an Arm guest sets its own timer */
#endif
}

static double allowed_so_far(const struct overhead_budget *budget)
{
    return budget->options.share * MAX(budget->cpu_time, SHORTEST_RUN);
}

static void limit_tracker(const struct overhead_budget *budget)
{
    double allowed = allowed_so_far(budget), left = allowed - budget->timer_cost - budget->probe_cost;
    double part = MAX(LEAST_TRACKER_PART, MIN(left / allowed, TRACKER_PART));
    double block_cost = (budget->recent_tracker_cost + LEAST_BLOCK_COST * GUESSED_BLOCKS) /
                        (budget->recent_blocks + GUESSED_BLOCKS);
    block_cost = MAX(LEAST_BLOCK_COST, MIN(block_cost, MOST_BLOCK_COST));
    double growth = left > budget->tracker_cost ? allowed * (1 - TIMER_PART) / GROWTH_COST : 0;
    /* The tracker goes by the clock, which also runs while a thread waits for a CPU. */
    double interval = block_cost / (part * budget->options.share) * (1 + budget->waiting_rate);
    tracker_allow(budget->options.tracker, (uint32_t)MIN(interval, SECOND),
                  (uint32_t)MIN(growth, UINT32_MAX));
}

struct overhead_budget budget_start(struct budget_options options)
{
    bool virtual = options.source && is_virtual_machine();
    struct overhead_budget budget = {
        options, .interrupt_cost = virtual ? VIRTUAL_INTERRUPT_COST : INTERRUPT_COST,
        .switch_cost = virtual ? VIRTUAL_SWITCH_COST : SWITCH_COST,
        .recorder_time_before = clock_now(CLOCK_PROCESS_CPUTIME_ID), .one_in = 1};
    if (options.share > 0 && options.tracker)
        limit_tracker(&budget);
    return budget;
}

void budget_see_block(struct overhead_budget *budget, const struct event *allocation)
{
    budget->recent_blocks++;
    budget->most_skipped = MAX(budget->most_skipped, allocation->block.skipped);
}

void budget_see_sample(struct overhead_budget *budget, const struct event *event,
                       const struct sample_entry *sample)
{
    const struct stallmap_sample *taken = &event->sample.taken;
    /* Page faults are sampled at a set rate, as time is. */
    bool is_hit = taken->flags & (SAMPLE_CODE_HIT | SAMPLE_DATA_HIT);
    *(is_hit ? &budget->probe_cost : &budget->timer_cost) +=
        taken->flags & SAMPLE_PAGE_FAULT ? FAULT_SAMPLE_COST : budget->interrupt_cost;
    if (taken->flags & SAMPLE_PROBED || taken->unit != STALLMAP_UNIT_CPU_TIME)
        return;
    double time = (double)taken->period;
    budget->samples++;
    budget->cpu_time += time;
    budget->timer_cost += time / budget->one_in * budget->switch_rate * budget->switch_cost;
    budget->sampled_pid = event->pid;
    budget->sampled_tid = event->tid;
    /* In the kernel, that activity is mostly a breakpoint's, which has been counted. */
    if (sample->activity == ACTIVITY_PROFILER && !(taken->flags & STALLMAP_SAMPLE_KERNEL)) {
        budget->tracker_cost += time;
        budget->recent_tracker_cost += time;
    }
}

/* Of the thread that was sampled last, so threads count by their share of the time. */
static void read_schedule(struct overhead_budget *budget)
{
    struct schedule_reading now = {.tid = budget->sampled_tid},
                            *before = &budget->readings[now.tid % COUNT_OF(budget->readings)];
    AUTO_FREE char *text =
        now.tid ? machine_read(NULL, "/proc/%u/task/%u/schedstat", budget->sampled_pid, now.tid) : NULL;
    budget->sampled_tid = 0;
    if (!text ||
        sscanf(text, "%" SCNu64 " %" SCNu64 " %" SCNu64, &now.run_time, &now.waiting_time, &now.turns) != 3)
        return;
    if (before->tid != now.tid || before->turns > now.turns || before->waiting_time > now.waiting_time)
        *before = (struct schedule_reading){0};
    if (now.run_time < before->run_time + MILLISECOND)
        return;
    double ran = (double)(now.run_time - before->run_time);
    budget->switch_rate += ((double)(now.turns - before->turns) / ran - budget->switch_rate) / 4;
    budget->waiting_rate +=
        ((double)(now.waiting_time - before->waiting_time) / ran - budget->waiting_rate) / 4;
    *before = now;
}

static void limit_timer(struct overhead_budget *budget)
{
    if (budget->options.fixed_rate || budget->samples < SAMPLES_BEFORE_RESTING)
        return;
    double full_cost = source_frequency(budget->options.source) * budget->interrupt_cost / (double)SECOND +
                       budget->switch_rate * budget->switch_cost;
    double for_cost = ceil(full_cost / (TIMER_PART * budget->options.share));
    double for_length = ceil(sqrt((double)budget->samples / AMPLE_SAMPLES));
    budget->one_in = (unsigned)MIN(MAX(for_cost, for_length), MOST_ONE_IN);
    budget->most_one_in = MAX(budget->most_one_in, budget->one_in);
    source_thin_out(budget->options.source, budget->one_in);
}

bool budget_step(struct overhead_budget *budget, uint64_t now, uint64_t armings)
{
    const struct budget_options *options = &budget->options;
    budget->probe_cost += (double)((armings - budget->armings) * ARMED_TIME * ARMED_SWITCH_FACTOR) *
                          budget->switch_rate * budget->switch_cost;
    budget->armings = armings;
    if (now >= budget->review_due) {
        budget->review_due = now + REVIEW_INTERVAL;
        budget->recent_blocks *= FADING;
        budget->recent_tracker_cost *= FADING;
        read_schedule(budget);
        if (options->source && options->share > 0)
            limit_timer(budget);
        if (options->tracker && options->share > 0)
            limit_tracker(budget);
    }
    /* Probes may also use what the others leave. */
    double others = budget->timer_cost + budget->tracker_cost, allowed = allowed_so_far(budget);
    bool affordable =
        options->share <= 0 || budget->probe_cost <= MAX(PROBE_PART * allowed, allowed - others);
    budget->withheld_probes |= !affordable;
    return affordable;
}

/* The recorder takes time from the program only when less than half a CPU is free. */
static double recorder_cost(const struct overhead_budget *budget, const struct totals_entry *totals,
                            double used)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 0;
    double own = (double)(clock_now(CLOCK_PROCESS_CPUTIME_ID) - budget->recorder_time_before);
    double busy_cpus = (used + own) / (double)(totals->elapsed + 1);
    return own * MAX(0, MIN(2 * (busy_cpus - CPU_COUNT(&cpus)) + 1, 1));
}

static void note_savings(const struct overhead_budget *budget, struct journal *journal)
{
    char parts[3][128];
    int count = 0;
    if (budget->most_one_in > 1)
        snprintf(parts[count++], sizeof *parts, "the timer ran as little as 1/%u of the time",
                 budget->most_one_in);
    if (budget->most_skipped)
        snprintf(
            parts[count++], sizeof *parts,
            "the busiest sites had as few as 1 in %u small blocks followed, so shares marked ~ are scaled",
            budget->most_skipped + 1);
    if (budget->withheld_probes)
        snprintf(parts[count++], sizeof *parts, "fewer breakpoints were set");
    if (count)
        journal_note(journal, "For --overhead %g, %s%s%s%s%s.", 100 * budget->options.share, parts[0],
                     count > 1 ? "; " : "", count > 1 ? parts[1] : "", count > 2 ? "; " : "",
                     count > 2 ? parts[2] : "");
}

void budget_total(const struct overhead_budget *budget, struct journal *journal, struct totals_entry *totals)
{
    double used = totals->has_cpu_time ? (double)(totals->user_time + totals->system_time) : budget->cpu_time;
    /* Samples can stand for more time than was used, since the timer runs on while a host keeps us waiting.
     */
    double running = MAX(used - budget->timer_cost - budget->probe_cost, 0),
           in_tracker = running * budget->tracker_cost / MAX(MAX(used, budget->cpu_time), 1);
    /* The program can claim any wait. */
    uint64_t waited =
        budget->options.tracker ? MIN(tracker_waiting_time(budget->options.tracker), totals->elapsed) : 0;
    totals->overhead = (struct overhead_totals){
        .budget_ppm = (uint32_t)MIN(round(budget->options.share * 1e6), UINT32_MAX),
        .program = (uint64_t)(running - in_tracker),
        .timer = (uint64_t)budget->timer_cost,
        .probes = (uint64_t)budget->probe_cost,
        .tracker = (uint64_t)in_tracker + waited,
        .recorder = (uint64_t)recorder_cost(budget, totals, used),
    };
    if (totals->final)
        note_savings(budget, journal);
}
