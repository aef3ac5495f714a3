/* Runs a recorder: steps its pipeline, and flushes the file, until the program or the time is over. */
#include "base/error.h"
#include "base/sized.h"
#include "format/writer.h"
#include "machine/command.h"
#include "machine/cpu.h"
#include "machine/memory_speed.h"
#include "machine/tasks.h"
#include "record/input.h"
#include "record/live/recorder.h"
#include "sample/source.h"
#include "tracker/tracker.h"

#include <limits.h>
#include <poll.h>

enum { TICK_MS = 10, PAUSE_OVER_COST = 500 };
/* An event can be stamped this long before it shows in its ring. */
#define SETTLING_TIME (MILLISECOND / 2)
#define FLUSH_INTERVAL (SECOND / 2)

/* Adds an entry to the file, or with a NULL `body` flushes it. */
static int write_out(struct stallmap_recorder *recorder, enum entry_kind kind, const void *body,
                     struct stallmap_error *error)
{
    struct stallmap_error why, warning;
    if (!recorder->writer ||
        (body ? writer_add(recorder->writer, kind, body, &why) : writer_flush(recorder->writer, &why)) == 0)
        return 0;
    if (!recorder->follower.take || !(recorder->options.flags & STALLMAP_RECORD_DEFAULT_OUTPUT))
        return fail(error, why.code, "%s", why.message);
    writer_close(recorder->writer);
    recorder->writer = NULL;
    error_describe(&warning, why.code, 0, "%s; the file is cut short, but this report is whole", why.message);
    return entry_deliver(&recorder->follower, ENTRY_NOTE, &(struct note_entry){warning.message, true}, error);
}

int recorder_take_entry(void *context, enum entry_kind kind, const void *body, struct stallmap_error *error)
{
    struct stallmap_recorder *recorder = context;
    recorder->samples += kind == ENTRY_SAMPLE;
    if (kind == ENTRY_TOTALS)
        recorder->totals = *(const struct totals_entry *)body;
    if (recorder->follower.take)
        TRY(entry_deliver(&recorder->follower, kind, body, error));
    return write_out(recorder, kind, body, error);
}

void recorder_follow(struct stallmap_recorder *recorder, struct entry_sink sink)
{
    recorder->follower = sink;
}

static uint64_t nanoseconds(double seconds)
{
    return (uint64_t)(seconds * (double)SECOND);
}

int stallmap_recorder_start(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    const struct stallmap_record_options *options = &recorder->options;
    recorder->sampling_from = monotonic_now() + nanoseconds(options->delay_seconds);
    recorder->sampling_until = options->duration_seconds > 0
                                   ? recorder->sampling_from + nanoseconds(options->duration_seconds)
                                   : UINT64_MAX;
    /* Sampling a command begins by itself at exec. */
    recorder->sampling =
        recorder->command && !(options->flags & STALLMAP_RECORD_MACHINE) && options->delay_seconds <= 0;
    recorder->has_cpu_before = recorder->sampling;
    recorder->cpu_time_due = recorder->sampling_from + FLUSH_INTERVAL / 2;
    return recorder->command ? stallmap_command_start(recorder->command, error) : 0;
}

static int begin(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    recorder->begun = true;
    const struct topology *topology = &recorder->topology;
    size_t cpu_count =
        topology->cpus.count ? (size_t)topology->cpus.items[topology->cpus.count - 1].id + 1 : 0;
    AUTO_FREE int *cpu_nodes = calloc(cpu_count + topology->nodes.count + 1, sizeof *cpu_nodes);
    if (!cpu_nodes)
        return fail_memory(error);
    for (size_t cpu = 0; cpu < cpu_count; cpu++) {
        const struct topology_cpu *online = topology_cpu(topology, (int)cpu);
        cpu_nodes[cpu] = online ? online->node : -1;
    }
    id_list nodes = {.items = cpu_nodes + cpu_count};
    VEC_EACH (node, &topology->nodes)
        nodes.items[nodes.count++] = node->id;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct cpu_identity cpu = cpu_identify(recorder->options.machine);
    struct memory_speed speed = memory_speed_kept();
    struct run_entry run = {
        .method = recorder->method,
        .reason = *recorder->reason ? recorder->reason : NULL,
        .command = recorder->description,
        .host = host,
        .cpu_id = cpu.id,
        .rank = *recorder->rank ? recorder->rank : NULL,
        .job_size = job_size_for(recorder->rank),
        .frequency = recorder->frequency,
        .page_size = (uint64_t)getpagesize(),
        .bandwidth_of_one = speed.one_thread,
        .bandwidth_of_all = speed.all_threads,
    };
    struct run_machine machine = {topology_caches(recorder->options.machine), cpu_nodes, cpu_count, &nodes};
    TRY(pipeline_begin(recorder->pipeline, run, &machine, error));
    struct journal *journal = pipeline_journal(recorder->pipeline);
    VEC_EACH (note, &recorder->early_notes)
        journal_note(journal, "%s", *note);
    if (recorder->options.pid || recorder->options.flags & STALLMAP_RECORD_MACHINE)
        journal_note(journal, "A process that was already running has no allocation sites: its heap is "
                              "named by type or mapping.");
    if (recorder->command)
        pipeline_examine_command(recorder->pipeline, stallmap_command_pid(recorder->command));
    return 0;
}

static bool read_cpu_time(const struct stallmap_recorder *recorder, struct cpu_time *time)
{
    if (recorder->options.flags & STALLMAP_RECORD_MACHINE)
        return cpu_time_read(0, time);
    struct stallmap_command_result result = {.struct_size = sizeof result};
    if (!recorder->command || !stallmap_command_wait(recorder->command, 0, &result))
        return cpu_time_read(
            recorder->command ? stallmap_command_pid(recorder->command) : recorder->options.pid, time);
    *time = (struct cpu_time){nanoseconds(result.user_seconds), nanoseconds(result.system_seconds),
                              result.page_faults};
    return true;
}

static int start_sampling(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    recorder->sampling = true;
    recorder->has_cpu_before = read_cpu_time(recorder, &recorder->cpu_before);
    if (recorder->source)
        return source_resume(recorder->source, error);
    tracker_pause(recorder->tracker, false);
    return 0;
}

static int flush(struct stallmap_recorder *recorder, uint64_t now, bool final, struct stallmap_error *error)
{
    struct totals_entry totals = recorder->totals;
    struct cpu_time time, before = recorder->cpu_before;
    if (recorder->has_cpu_before && (final || now >= recorder->cpu_time_due) &&
        read_cpu_time(recorder, &time)) {
        /* Finding a process's descendants takes long where there are thousands of others. */
        recorder->cpu_time_due = now + (monotonic_now() - now) * PAUSE_OVER_COST;
        totals.has_cpu_time = true;
        totals.user_time = MAX(time.user, before.user) - before.user;
        totals.system_time = MAX(time.system, before.system) - before.system;
        totals.page_faults = MAX(time.page_faults, before.page_faults) - before.page_faults;
    }
    totals.elapsed = MAX(now, recorder->sampling_from) - recorder->sampling_from;
    totals.final = final;
    totals.peak_resident = recorder->command ? command_peak_bytes(recorder->command) : 0;
    recorder->flush_due = now + FLUSH_INTERVAL;
    TRY(pipeline_total(recorder->pipeline, totals, error));
    return write_out(recorder, ENTRY_TOTALS, NULL, error);
}

static bool wait_for_end(struct stallmap_recorder *recorder)
{
    int timeout_ms = recorder->hurry ? 1 : TICK_MS;
    if (recorder->command)
        return stallmap_command_wait(recorder->command, timeout_ms, NULL);
    poll(NULL, 0, timeout_ms);
    return false;
}

int stallmap_recorder_step(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    if (!recorder->begun)
        TRY(begin(recorder, error));
    uint64_t now = monotonic_now();
    if (!recorder->sampling && now >= recorder->sampling_from)
        TRY(start_sampling(recorder, error));
    if (now >= recorder->flush_due) {
        TRY(flush(recorder, now, false, error));
        if (recorder->options.pid && !task_is_alive(NULL, recorder->options.pid, true))
            return 0;
    }
    if (wait_for_end(recorder) || (now = monotonic_now()) >= recorder->sampling_until)
        return 0;
    int status = pipeline_step(recorder->pipeline, now - SETTLING_TIME, error);
    recorder->hurry = status > 0;
    return status < 0 ? status : 1;
}

static int complete(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    uint64_t now = monotonic_now();
    if (!recorder->begun)
        TRY(begin(recorder, error));
    /* Hardware can hold samples back until its event is stopped. */
    if (recorder->source)
        TRY(source_pause(recorder->source, error));
    TRY(pipeline_step(recorder->pipeline, UINT64_MAX, error));
    return flush(recorder, now, true, error);
}

void recorder_detach(struct stallmap_recorder *recorder)
{
    pipeline_detach(recorder->pipeline);
    source_close(recorder->source);
    tracker_close(recorder->tracker);
    recorder->source = NULL;
    recorder->tracker = NULL;
}

int stallmap_recorder_finish(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    int status = complete(recorder, error);
    recorder_detach(recorder);
    return status;
}

void stallmap_recorder_status(const struct stallmap_recorder *recorder, struct stallmap_record_status *status)
{
    struct stallmap_record_status own = {
        .method = recorder->method,
        .reason = recorder->reason,
        .seconds = (double)recorder->totals.elapsed / (double)SECOND,
        .samples = recorder->samples,
        .lost = recorder->totals.lost,
    };
    sized_write(status, &own, sizeof own);
}
