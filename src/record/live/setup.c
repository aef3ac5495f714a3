/* Opens a recorder: the file, the tracker, the command and the best sampling method. */
#include "record/live/setup.h"

#include "base/error.h"
#include "base/sized.h"
#include "format/writer.h"
#include "machine/command.h"
#include "record/live/recorder.h"
#include "sample/source.h"
#include "tracker/tracker.h"

#include <math.h>

enum {
    STACK_BYTES = 9 << 10, /* 8 KiB of frames, and the one in which they end */
    /* Reaches the locals of an unoptimised function, and the caller of most C library functions. */
    INNER_STACK_BYTES = 512,
    FAULT_FREQUENCY = 500,
    FAULT_FREQUENCY_WITH_NODES = 4000, /* a first touch places a page, so small objects matter too */
};

#define DEFAULT_OVERHEAD_PERCENT 5

static int check_options(const struct stallmap_record_options *options, struct stallmap_error *error)
{
    bool machine = options->flags & STALLMAP_RECORD_MACHINE;
    if (options->pid < 0 || (options->pid ? machine || options->command : !machine && !options->command))
        return fail(error, EINVAL, "choose one thing to record: a command, a process or the machine");
    if (!(options->overhead_percent >= 0))
        return fail(error, EINVAL, "the overhead must be a positive percentage");
    if (options->method > STALLMAP_METHOD_SIGNAL)
        return fail(error, EINVAL, "there is no sampling method %u", options->method);
    if (options->method == STALLMAP_METHOD_SIGNAL &&
        (options->pid || machine || options->flags & STALLMAP_RECORD_NO_HEAP))
        return fail(error, EINVAL,
                    "the signal method needs the tracker, inside a command that stallmap starts");
    return 0;
}

static int note_later(struct stallmap_recorder *recorder, const char *what, const char *why,
                      struct stallmap_error *error)
{
    char *note;
    if (!vec_reserve(&recorder->early_notes, recorder->early_notes.count + 1) ||
        asprintf(&note, "%s: %s.", what, why) < 0)
        return fail_memory(error);
    recorder->early_notes.items[recorder->early_notes.count++] = note;
    return 0;
}

static void describe_target(struct stallmap_recorder *recorder)
{
    const struct stallmap_record_options *options = &recorder->options;
    snprintf(recorder->rank, sizeof recorder->rank, "%s", options->rank ? options->rank : "");
    if (options->flags & STALLMAP_RECORD_MACHINE) {
        snprintf(recorder->description, sizeof recorder->description, "all processes");
    } else if (options->pid) {
        AUTO_FREE char *name = machine_read(NULL, "/proc/%d/comm", options->pid);
        snprintf(recorder->description, sizeof recorder->description, "%s (process %d)", name ? name : "?",
                 options->pid);
    } else {
        /* Arguments can hold secrets, and recordings get passed around. */
        snprintf(recorder->description, sizeof recorder->description, "%s", options->command[0]);
    }
}

static uint32_t stack_bytes(const struct stallmap_record_options *options)
{
    return options->flags & STALLMAP_RECORD_NO_STACKS ? INNER_STACK_BYTES : STACK_BYTES;
}

static struct source_request request_for(const struct stallmap_record_options *options,
                                         const struct topology *topology, pid_t pid)
{
    return (struct source_request){
        .machine = options->machine,
        .method = options->method,
        .scope = options->flags & STALLMAP_RECORD_MACHINE ? SCOPE_MACHINE
                 : options->pid                           ? SCOPE_PROCESS
                                                          : SCOPE_COMMAND,
        .pid = options->pid ? options->pid : pid,
        .with_descendants = true,
        .frequency = options->frequency,
        .stack_size = stack_bytes(options),
        .kernel = true,
        .fault_frequency = options->flags & STALLMAP_RECORD_MACHINE ? 0
                           : topology->nodes.count > 1              ? FAULT_FREQUENCY_WITH_NODES
                                                                    : FAULT_FREQUENCY,
        .dry_run = options->dry_run,
        .start_paused = options->delay_seconds > 0,
        .beside_timer = true,
        .fetches = options->flags & STALLMAP_RECORD_FETCHES,
        .least_latency = options->least_latency,
    };
}

static int prepare_command(struct stallmap_recorder *recorder, const int *streams,
                           struct stallmap_error *error)
{
    const struct stallmap_record_options *options = &recorder->options;
    struct stallmap_error why;
    if (!(options->flags & STALLMAP_RECORD_NO_HEAP) &&
        tracker_open(options->tracker, &recorder->tracker, &why) < 0) {
        if (options->method == STALLMAP_METHOD_SIGNAL)
            return fail(error, why.code, "%s", why.message);
        TRY(note_later(recorder, "No allocation sites", why.message, error));
    }
    return command_prepare(options->command,
                           recorder->tracker ? tracker_environment(recorder->tracker) : NULL, streams,
                           &recorder->command, error);
}

static int sample_by_signal(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    recorder->method = STALLMAP_METHOD_SIGNAL;
    tracker_copy_stack(recorder->tracker, stack_bytes(&recorder->options));
    TRY(tracker_sample_by_signal(recorder->tracker, recorder->options.frequency, error));
    tracker_pause(recorder->tracker, recorder->options.delay_seconds > 0);
    return 0;
}

static int choose_method(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    const struct stallmap_record_options *options = &recorder->options;
    if (options->method == STALLMAP_METHOD_SIGNAL)
        return sample_by_signal(recorder, error);
    struct source_request request = request_for(
        options, &recorder->topology, recorder->command ? stallmap_command_pid(recorder->command) : 0);
    struct stallmap_error refusal;
    if (source_open(&request, &recorder->source, &refusal) == 0) {
        recorder->method = source_method(recorder->source);
        recorder->frequency = source_frequency(recorder->source);
        snprintf(recorder->reason, sizeof recorder->reason, "%s", source_reason(recorder->source));
        return 0;
    }
    if (options->method != STALLMAP_METHOD_AUTO || request.scope != SCOPE_COMMAND || !recorder->tracker)
        return fail(error, refusal.code, "%s", refusal.message);
    snprintf(recorder->reason, sizeof recorder->reason, "perf_event_open is refused");
    TRY(note_later(recorder, "Signals give fewer samples, no patterns and no watchpoints. For more",
                   refusal.message, error));
    return sample_by_signal(recorder, error);
}

static int build_pipeline(struct stallmap_recorder *recorder, struct stallmap_error *error)
{
    uint32_t flags = recorder->options.flags;
    bool attached = recorder->options.pid || flags & STALLMAP_RECORD_MACHINE;
    bool breakpoints = recorder->source && !(flags & STALLMAP_RECORD_NO_BREAKPOINTS);
    double wanted = recorder->options.overhead_percent,
           percent = wanted != 0 ? wanted : DEFAULT_OVERHEAD_PERCENT;
    recorder->budget =
        budget_start((struct budget_options){isinf(percent) ? 0 : percent / 100, recorder->options.frequency,
                                             recorder->source, recorder->tracker});
    recorder->pipeline = pipeline_new(&(struct pipeline_options){
        .source = recorder->source,
        .tracker = recorder->tracker,
        .processes = {.live = true,
                      .frees_mappings = true,
                      .attached = attached,
                      .whole_machine = flags & STALLMAP_RECORD_MACHINE,
                      .expects_tracker = recorder->tracker && !attached},
        .naming = {.architecture = ARCHITECTURE_HOST,
                   .notes_sources = true,
                   .stacks = !(flags & STALLMAP_RECORD_NO_STACKS),
                   .sees_kernel = recorder->source && source_sees_kernel(recorder->source)},
        .probes = {.breakpoints = breakpoints,
                   .watchpoints = breakpoints && !(flags & STALLMAP_RECORD_NO_WATCHPOINTS),
                   .page_sizes = true,
                   .line_size = topology_caches(recorder->options.machine).line},
        .finds_nodes = recorder->topology.nodes.count > 1,
        .keeps_up = true,
        .budget = &recorder->budget,
        .sink = {recorder_take_entry, recorder},
    });
    return recorder->pipeline ? 0 : fail_memory(error);
}

static int set_up(struct stallmap_recorder *recorder, const int *streams, struct stallmap_error *error)
{
    const struct stallmap_record_options *options = &recorder->options;
    describe_target(recorder);
    TRY(topology_read(options->machine, &recorder->topology, error));
    if (options->command)
        TRY(prepare_command(recorder, streams, error));
    /* Each binary stays open while it is mapped. The command has kept the limit that it was given. */
    make_room_for_descriptors(SIZE_MAX);
    if (options->output)
        TRY(writer_open(options->output, options->flags & STALLMAP_RECORD_DEFAULT_OUTPUT, &recorder->writer,
                        error));
    TRY(choose_method(recorder, error));
    return build_pipeline(recorder, error);
}

static int describe_events(const struct stallmap_record_options *options, struct stallmap_error *error)
{
    if (options->method == STALLMAP_METHOD_SIGNAL) {
        fputs("The signal method opens no events.\n", options->dry_run);
        return 0;
    }
    struct source_request request = request_for(options, &(struct topology){0}, 0);
    struct source *source = NULL;
    int status = source_open(&request, &source, error);
    source_close(source);
    return status;
}

int recorder_open(const struct stallmap_record_options *options, const int *streams,
                  struct stallmap_recorder **recorder, struct stallmap_error *error)
{
    struct stallmap_record_options own;
    *recorder = NULL;
    TRY(sized_read(&own, sizeof own, options, error));
    if (own.dry_run)
        return describe_events(&own, error);
    TRY(check_options(&own, error));
    struct stallmap_recorder *opened = calloc(1, sizeof *opened);
    if (!opened)
        return fail_memory(error);
    opened->options = own;
    int status = set_up(opened, streams, error);
    if (status < 0)
        stallmap_recorder_close(opened);
    else
        *recorder = opened;
    return status;
}

int stallmap_recorder_open(const struct stallmap_record_options *options, struct stallmap_recorder **recorder,
                           struct stallmap_error *error)
{
    return recorder_open(options, NULL, recorder, error);
}

void stallmap_recorder_close(struct stallmap_recorder *recorder)
{
    if (!recorder)
        return;
    recorder_detach(recorder);
    stallmap_command_free(recorder->command);
    writer_close(recorder->writer);
    pipeline_free(recorder->pipeline);
    topology_free(&recorder->topology);
    name_list_free(&recorder->early_notes);
    free(recorder);
}

struct stallmap_command *stallmap_recorder_command(const struct stallmap_recorder *recorder)
{
    return recorder->command;
}
