/* Tries each facility in the way that the commands use it. */
#include "base/error.h"
#include "doctor/findings.h"
#include "machine/memory_speed.h"
#include "machine/refusal.h"
#include "sample/live/session.h"
#include "tracker/tracker.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <signal.h>
#include <stallmap/command.h>

enum { MOST_SLOTS = 16, WRITES = 10, SCATTER_SIZE = 32 << 20 };

#define TIME_LIMIT (2 * SECOND)

struct awaited_event {
    enum event_kind kind;
    bool came;
};

static int note_event(void *context, const struct event *event, struct stallmap_error *error)
{
    (void)error;
    struct awaited_event *awaited = context;
    awaited->came |= event->kind == awaited->kind;
    return 0;
}

/* Slow loads and stores, which every method takes. */
static void keep_busy(volatile char *memory, uint32_t *seed)
{
    for (int i = 0; i < 20000; i++) {
        *seed = *seed * 1664525 + 1013904223;
        memory[(*seed >> 7) % SCATTER_SIZE]++;
    }
}

/* Returns whether a sample came. */
static int await_sample(struct source *source, struct stallmap_error *error)
{
    AUTO_FREE char *memory = calloc(1, SCATTER_SIZE);
    if (!memory)
        return fail_memory(error);
    struct awaited_event awaited = {.kind = EVENT_SAMPLE};
    uint32_t seed = 1;
    for (uint64_t end = monotonic_now() + TIME_LIMIT; !awaited.came && monotonic_now() < end;) {
        TRY(source_resume(source, error));
        keep_busy(memory, &seed);
        TRY(source_pause(source, error));
        TRY(source_drain(source, &(struct event_sink){note_event, &awaited}, error));
    }
    return awaited.came;
}

static const char *what_it_gives(enum stallmap_method method)
{
    return method == STALLMAP_METHOD_TIMER ? "time and data addresses"
                                           : "data addresses, latency, cache level and TLB";
}

static void try_method(struct stallmap_findings *findings, enum stallmap_method method)
{
    const char *name = stallmap_method_name(method);
    struct source *source;
    struct stallmap_error error;
    struct source_request request = {
        .machine = findings->options.machine, .method = method, .scope = SCOPE_PROCESS, .pid = getpid()};
    if (source_open(&request, &source, &error) < 0) {
        findings_add_error(findings, name, &error);
        return;
    }
    const char *caveat = source_reason(source);
    int sampled = await_sample(source, &error);
    if (sampled > 0)
        findings_add(findings, name, NULL, STALLMAP_VERDICT_WORKS, "%s%s%s", what_it_gives(method),
                     *caveat ? "; " : "", caveat);
    else
        findings_add(findings, name, NULL, STALLMAP_VERDICT_FAILED, "%s",
                     sampled < 0
                         ? error.message
                         : "it opened but gave no sample in two seconds, as when a hypervisor only pretends");
    source_close(source);
}

static void predict_method(struct stallmap_findings *findings, enum stallmap_method method)
{
    const char *name = stallmap_method_name(method);
    struct plan plan;
    struct stallmap_error error;
    int status = plan_make(&(struct source_request){.machine = findings->options.machine},
                           &(struct tuning){0}, method, &plan, &error);
    if (status == 0 && findings->options.dry_run)
        plan_describe(&plan, findings->options.dry_run);
    if (status == 0)
        status = predict_refusal(findings->options.machine, plan.events.items[1].name,
                                 &plan.events.items[1].attr, &error);
    if (status < 0)
        findings_add_error(findings, name, &error);
    else
        findings_add(findings, name, NULL, STALLMAP_VERDICT_UNTRIED, "%s%s%s", what_it_gives(method),
                     *plan.caveat ? "; " : "", plan.caveat);
    plan_free(&plan);
}

/* Runs a shell until the tracker in it has reported its start, or with `sampling` a sample. */
static int await_tracker(struct tracker *tracker, bool sampling, struct stallmap_error *error)
{
    /* The loop ends by itself, in case we are killed. */
    static char shell[] = "/bin/sh", flag[] = "-c",
                script[] = "i=0; while [ $i -lt 2000000 ]; do i=$((i+1)); done";
    struct stallmap_command *command;
    TRY(stallmap_command_prepare((char *[]){shell, flag, script, NULL}, tracker_environment(tracker),
                                 &command, error));
    struct awaited_event awaited = {.kind = sampling ? EVENT_SAMPLE : EVENT_TRACKER_START};
    int status = stallmap_command_start(command, error);
    bool ended = status < 0;
    for (uint64_t end = monotonic_now() + TIME_LIMIT;
         status == 0 && !ended && !awaited.came && monotonic_now() < end;) {
        struct tracker_progress progress;
        ended = stallmap_command_wait(command, 2, NULL);
        status = tracker_drain(tracker, &(struct event_sink){note_event, &awaited}, &progress, error);
    }
    if (!ended) {
        kill(stallmap_command_pid(command), SIGKILL);
        stallmap_command_wait(command, -1, NULL);
    }
    stallmap_command_free(command);
    return status < 0 ? status : awaited.came;
}

static void check_tracker(struct stallmap_findings *findings, bool sampling)
{
    const char *name = sampling ? "signal" : "tracker";
    const char *gives = sampling ? "time and most data addresses, without perf_event_open"
                                 : "heap blocks are named by allocation site";
    struct tracker *tracker;
    struct stallmap_error error;
    if (!findings_may_try(findings)) {
        findings_add(findings, name, NULL, STALLMAP_VERDICT_UNTRIED, "%s", gives);
        return;
    }
    if (findings_open_tracker(findings, sampling, &tracker, &error) < 0) {
        findings_add_error(findings, name, &error);
        return;
    }
    int heard = await_tracker(tracker, sampling, &error);
    if (heard > 0)
        findings_add(findings, name, NULL, STALLMAP_VERDICT_WORKS, "%s", gives);
    else
        findings_add(findings, name, NULL, STALLMAP_VERDICT_FAILED, "%s",
                     heard < 0 ? error.message
                               : "nothing came from /bin/sh, which may be static or ignore LD_PRELOAD");
    tracker_close(tracker);
}

/* Returns the descriptor; -1 once a finding says why there is none. */
static int open_or_explain(struct stallmap_findings *findings, const char *name, const char *what,
                           struct perf_event_attr *attr, const char *gives)
{
    const struct stallmap_machine *machine = findings->options.machine;
    struct stallmap_error error;
    int status;
    if (attr->type == PERF_TYPE_HARDWARE && !machine_has_core_pmu(machine))
        status = fail(&error, ENODEV,
                      "the kernel shows no PMU, as is usual in a virtual machine; `stallmap stat` has "
                      "software events only");
    else if (!findings_may_try(findings))
        status = predict_refusal(machine, what, attr, &error);
    else if ((status = gate_open(attr, 0, -1, -1)) < 0)
        explain_refusal(machine, status, what, attr, 0, &error);
    else
        return status;
    if (status < 0)
        findings_add_error(findings, name, &error);
    else
        findings_add(findings, name, NULL, STALLMAP_VERDICT_UNTRIED, "%s", gives);
    return -1;
}

static uint64_t count_of(int fd)
{
    uint64_t count = 0;
    gate_read(fd, &count, sizeof count);
    return count;
}

static void check_breakpoints(struct stallmap_findings *findings)
{
    static const char gives[] = "pointer chases, strides and unsampled sharers";
    volatile uint64_t word = 0;
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .bp_type = HW_BREAKPOINT_W,
                                   .bp_addr = (uintptr_t)&word,
                                   .bp_len = sizeof word,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int slots[MOST_SLOTS], count = 1;
    if ((slots[0] = open_or_explain(findings, "breakpoints", "a watchpoint", &attr, gives)) < 0)
        return;
    for (int i = 0; i < WRITES; i++)
        word = 1;
    uint64_t hits = count_of(slots[0]);
    while (count < MOST_SLOTS && (slots[count] = gate_open(&attr, 0, -1, -1)) >= 0)
        count++;
    if (hits == WRITES)
        findings_add(findings, "breakpoints", NULL, STALLMAP_VERDICT_WORKS, "%d slots, for %s", count, gives);
    else
        findings_add(findings, "breakpoints", NULL, STALLMAP_VERDICT_FAILED,
                     "a watchpoint counted %llu of %d writes, as when a hypervisor hides the debug registers",
                     (unsigned long long)hits, WRITES);
    while (count > 0)
        gate_close(slots[--count]);
}

/* On a hybrid CPU the event counts on one type of core only, so a count of 0 may be true. */
static void check_counters(struct stallmap_findings *findings)
{
    static const char gives[] = "hardware events for `stallmap stat`";
    struct perf_event_attr attr = {.type = PERF_TYPE_HARDWARE,
                                   .config = PERF_COUNT_HW_CPU_CYCLES,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1,
                                   .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
    int fd = open_or_explain(findings, "counters", "cycles", &attr, gives);
    if (fd < 0)
        return;
    uint64_t count_and_time[2] = {0};
    for (volatile int i = 0; i < 100000; i++)
        ;
    gate_read(fd, count_and_time, sizeof count_and_time);
    gate_close(fd);
    if (count_and_time[0] || !count_and_time[1])
        findings_add(findings, "counters", NULL, STALLMAP_VERDICT_WORKS, "%s", gives);
    else
        findings_add(findings, "counters", NULL, STALLMAP_VERDICT_FAILED,
                     "cycles opened and ran but stayed at 0");
}

static void check_memory(struct stallmap_findings *findings)
{
    struct memory_speed speed;
    struct stallmap_error error;
    if (!findings_may_try(findings))
        return;
    if (memory_speed_measure(&speed, &error) < 0) {
        findings_add(findings, "memory", NULL, STALLMAP_VERDICT_REFUSED, "%s", error.message);
        return;
    }
    bool kept = memory_speed_keep(speed, &error) == 0;
    findings_add(findings, "memory", NULL, STALLMAP_VERDICT_WORKS,
                 "gives one thread %" PRIu64 " MB/s, and all CPUs %" PRIu64 " MB/s; %s%s",
                 speed.one_thread / 1000000, speed.all_threads / 1000000,
                 kept ? "kept for reports" : "not kept: ", kept ? "" : error.message);
}

static void examine(struct stallmap_findings *findings)
{
    for (enum stallmap_method method = STALLMAP_METHOD_IBS; method <= STALLMAP_METHOD_TIMER; method++)
        (findings_may_try(findings) ? try_method : predict_method)(findings, method);
    check_tracker(findings, true);
    check_breakpoints(findings);
    check_tracker(findings, false);
    check_counters(findings);
    check_memory(findings);
}

int stallmap_doctor_examine(const struct stallmap_doctor_options *options,
                            struct stallmap_findings **findings, struct stallmap_error *error)
{
    return findings_gather(options, examine, findings, error);
}
