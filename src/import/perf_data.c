/* Imports perf.data: files, pipes saved to files, and the folders of `perf record --threads`. */
#include "base/text.h"
#include "import/importers.h"
#include "import/perf_spe.h"
#include "sample/formats/ibs.h"
#include "sample/perf_record.h"

#include <fcntl.h>

#define RECORDS_AT_A_TIME 1024
#define MOST_PARTS 8192

struct perf_part {
    struct perf_stream stream;
    uint64_t time; /* of its latest event; UINT64_MAX once it has ended */
};

struct perf_import {
    const struct import_sink *sink;
    struct input_file file;
    struct perf_header header;
    struct ordering ordering;
    struct perf_spe spe;
    struct perf_part main;
    VEC(struct perf_part) parts; /* a folder's data.N files */
    bool begun;
    uint64_t round_end; /* the newest time when the last round finished */
    uint64_t addresses; /* samples that have one, or the registers to work it out */
    uint64_t lost, restated_lost, samples_of_no_event;
    bool skipped_trace;
};

static bool recognises(const void *head, size_t size)
{
    return size >= 8 && (memcmp(head, "PERFILE2", 8) == 0 || memcmp(head, "2ELIFREP", 8) == 0 ||
                         memcmp(head, "PERFFILE", 8) == 0);
}

/* Put off until the first event, since a pipe describes itself in its first records. */
static int begin(struct perf_import *import, struct stallmap_error *error)
{
    if (import->begun)
        return 0;
    import->begun = true;
    if (import->spe.present)
        import->ordering.output = perf_spe_threads(&import->spe);
    struct import_info info;
    TRY(perf_header_describe(&import->header, &info, error));
    return import->sink->begin(import->sink->events.context, &info, error);
}

/* Rather than cycles. A precise event of the core's PMU is passed on to IBS. */
static bool ibs_event_counts_ops(const struct perf_event_attr *attr)
{
    enum { RETIRED_OPS = 0xc1, COUNT_CONTROL = 1 << 19 };
    return attr->type >= PERF_TYPE_MAX ? attr->config & COUNT_CONTROL : attr->config == RETIRED_OPS;
}

/* These three return false for an event to leave out. */
static bool refine_sample(struct perf_import *import, struct perf_file_event *source,
                          struct perf_record *parsed)
{
    struct event *event = &parsed->event;
    event->sample.taken.method = (uint8_t)source->method;
    event->sample.event_name = source->sampler_name;
    if (source->method == STALLMAP_METHOD_IBS) {
        if (!source->fetches && ibs_event_counts_ops(&source->attr))
            event->sample.taken.unit = STALLMAP_UNIT_OPERATIONS;
        const struct cpu_identity *cpu = &import->header.cpu;
        struct ibs_sample ibs = {{cpu->family, cpu->model, 0}, .fetch = source->fetches};
        if (cpu->vendor == VENDOR_AMD && ibs_read_raw(parsed->raw, &ibs)) {
            if (!ibs_apply(&ibs, &event->sample.taken))
                return false;
        } else if (source->fetches) {
            event->sample.taken.flags |= STALLMAP_SAMPLE_FETCH;
        }
    }
    /* A counter's interrupt skids, so only a timer's registers tell what the core waited for. A copy of the
     * stack still gives the callers. */
    bool by_registers = source->method == STALLMAP_METHOD_TIMER && event->sample.state;
    if (!by_registers &&
        !(source->method == STALLMAP_METHOD_EVENT && event->sample.state && event->sample.state->stack_size))
        event->sample.state = NULL;
    source->samples++;
    import->addresses += by_registers || event->sample.taken.flags & STALLMAP_SAMPLE_ADDRESS;
    return true;
}

static bool refine_loss(struct perf_import *import, const struct perf_event_header *header,
                        const struct event *event)
{
    enum { FILTERED_BY_BPF = 1 << 15 };
    if (header->type == PERF_RECORD_LOST)
        import->lost += event->lost.count;
    if (header->type != PERF_RECORD_LOST_SAMPLES)
        return true;
    if (header->misc & FILTERED_BY_BPF)
        return false;
    /* At exit perf adds the kernel's totals, which repeat the losses that were reported on the way. */
    if (!event->time)
        import->restated_lost += event->lost.count;
    return event->time;
}

/* perf maps "[kernel.kallsyms]_text", with that symbol's address in place of an offset. */
static void locate_kernel(struct kernel_symbols *kernel, const struct mapping_event *map)
{
    snprintf(kernel->anchor, sizeof kernel->anchor, "%s", map->path + strlen(KERNEL_PATH));
    kernel->anchor_address = map->file_offset;
    if (map->file.build_id_size) {
        memcpy(kernel->build_id, map->file.build_id, KERNEL_ID_SIZE);
        kernel->has_build_id = true;
    }
}

static bool refine(struct perf_import *import, struct perf_file_event *source,
                   const struct perf_event_header *header, struct perf_record *parsed)
{
    struct event *event = &parsed->event;
    unsigned mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    switch (event->kind) {
    case EVENT_SAMPLE:
        return refine_sample(import, source, parsed);
    case EVENT_LOST:
        return refine_loss(import, header, event);
    case EVENT_MAP:
        if (starts_with(event->map.path, KERNEL_PATH))
            locate_kernel(&import->header.kernel, &event->map);
        perf_header_identify(&import->header, &event->map);
        return event->pid != UINT32_MAX &&
               (mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN);
    case EVENT_FORK:
        /* perf makes these up for running processes, which no longer have their parent's mappings. */
        return !(header->misc & PERF_RECORD_MISC_FORK_EXEC) || event->pid == event->fork.parent_pid;
    default:
        return true;
    }
}

static int take_kernel_record(struct perf_import *import, struct perf_part *part,
                              const struct stream_record *record, struct stallmap_error *error)
{
    const struct input_file *file = &part->stream.window.file;
    if (!import->header.events.count)
        return fail_damaged(error, file, record->offset, "a record comes before any event is described");
    struct perf_file_event *source = perf_header_event_of(&import->header, record);
    if (!source && record->header.type == PERF_RECORD_SAMPLE) {
        import->samples_of_no_event++;
        return 0;
    }
    source = source ?: import->header.events.items;
    TRY(begin(import, error));

    struct perf_record parsed;
    int result = perf_record_parse(&source->attr, import->header.architecture, record->bytes,
                                   record->header.size, &parsed);
    if (result < 0)
        return fail_damaged(error, file, record->offset, "a record of type %u does not fit in its %u bytes",
                            record->header.type, record->header.size);
    if (!result && import->spe.present)
        return perf_spe_notice(&import->spe, &source->attr, record, &import->ordering, error);
    if (!result || !refine(import, source, &record->header, &parsed))
        return 0;
    if (parsed.event.time == UINT64_MAX)
        parsed.event.time = 0;
    part->time = MAX(part->time, parsed.event.time);
    TRY(ordering_add(&import->ordering, &parsed.event, error));
    /* Where only samples have times, the order of the file is the best there is. */
    return source->attr.sample_id_all ? 0 : ordering_release(&import->ordering, UINT64_MAX, error);
}

/* Each round empties every ring once, so nothing still to come is older than the round before. A trace
 * buffer is emptied less often. */
static int finish_round(struct perf_import *import, struct stallmap_error *error)
{
    if (import->spe.present || import->header.is_directory)
        return 0;
    uint64_t until = import->round_end;
    import->round_end = import->ordering.newest;
    return ordering_release(&import->ordering, until, error);
}

static int take_record(struct perf_import *import, struct perf_part *part, const struct stream_record *record,
                       struct stallmap_error *error)
{
    if (record->header.type < TOOL_ATTR)
        return take_kernel_record(import, part, record, error);
    switch (record->header.type) {
    case TOOL_ATTR:
    case TOOL_FEATURE:
    case TOOL_BUILD_ID:
        return perf_header_add(&import->header, &part->stream.window.file, record, error);
    case TOOL_FINISHED_ROUND:
        return finish_round(import, error);
    case TOOL_TIME_CONV:
        perf_spe_set_clock(&import->spe, record_body(record));
        return 0;
    case TOOL_AUXTRACE_INFO:
        if (import->begun || import->spe.present)
            return 0;
        return perf_spe_describe(&import->spe, &import->header, record_body(record), error);
    case TOOL_AUXTRACE:
        import->skipped_trace = !import->spe.present;
        if (!import->spe.present)
            return 0;
        TRY(begin(import, error));
        return perf_spe_decode(&import->spe, record_body(record), &part->stream, &import->ordering, error);
    default:
        return 0;
    }
}

static int take_some_records(struct perf_import *import, struct perf_part *part, struct stallmap_error *error)
{
    for (int i = 0; i < RECORDS_AT_A_TIME; i++) {
        struct stream_record record;
        int found = perf_stream_next(&part->stream, &record, error);
        if (found <= 0) {
            part->time = UINT64_MAX;
            return found;
        }
        TRY(take_record(import, part, &record, error));
    }
    if (import->sink->progress)
        import->sink->progress(import->sink->events.context, import->main.stream.window.offset);
    return 0;
}

static int open_parts(struct perf_import *import, struct stallmap_error *error)
{
    for (unsigned number = 0; number < MOST_PARTS; number++) {
        const char *path = intern_format(&import->header.strings, "%s.%u", import->file.path, number);
        if (!path || !vec_reserve(&import->parts, number + 1))
            return fail_memory(error);
        int fd = above_standard_streams(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
        if (fd < 0)
            return fd == -ENOENT && number ? 0 : fail_errno(error, -fd, "cannot open %s", path);
        struct perf_part *part = &import->parts.items[import->parts.count++];
        *part = (struct perf_part){.stream.window.file.fd = fd};
        TRY(input_file_init(&part->stream.window.file, fd, path, error));
        part->stream.window.end = part->stream.window.file.size;
    }
    return fail(error, E2BIG, "%s has over %d parts", import->file.path, MOST_PARTS);
}

/* Each part is one ring's records in order, so always read the one that is furthest behind. */
static int merge_parts(struct perf_import *import, struct stallmap_error *error)
{
    for (;;) {
        struct perf_part *behind = NULL;
        VEC_EACH (part, &import->parts)
            if (!behind || part->time < behind->time)
                behind = part;
        if (!behind || behind->time == UINT64_MAX)
            return 0;
        TRY(ordering_release(&import->ordering, behind->time, error));
        TRY(take_some_records(import, behind, error));
    }
}

static int warn_about_file(const struct perf_import *import, struct stallmap_error *error)
{
    const struct import_sink *sink = import->sink;
    const struct perf_header *header = &import->header;
    const char *path = import->file.path;
    if (header->unfinished)
        TRY(import_warn(sink, error,
                        "%s was cut off before perf finished it; the samples that it holds are shown", path));
    else if (header->cut || import->main.stream.cut)
        TRY(import_warn(sink, error, CUT_OFF_WARNING, path, import->file.size));
    VEC_EACH (part, &import->parts)
        if (part->stream.cut)
            TRY(import_warn(sink, error, CUT_OFF_WARNING, part->stream.window.file.path,
                            part->stream.window.file.size));
    if (header->bad_feature)
        TRY(import_warn(sink, error,
                        "%s is damaged at byte %" PRIu64 ": a description of the run is unreadable", path,
                        header->bad_feature));
    if (import->samples_of_no_event)
        TRY(import_warn(sink, error, "%s: %s samples belong to none of its events and were left out", path,
                        count_text(import->samples_of_no_event).text));
    if (import->skipped_trace)
        TRY(import_warn(sink, error, "%s: its instruction trace was not decoded", path));
    if (import->spe.gaps)
        TRY(import_warn(sink, error, "%s: SPE dropped samples %s times; a longer period would avoid that",
                        path, count_text(import->spe.gaps).text));
    if (import->spe.damaged)
        TRY(import_warn(sink, error, "%s: %s SPE records are damaged and were left out", path,
                        count_text(import->spe.damaged).text));
    return 0;
}

static const char *hardware_advice(const struct perf_header *header)
{
    if (header->ibs_op_type)
        return "`perf record -a -d -W -R -e ibs_op// -- CMD`";
    if (header->architecture == ARCHITECTURE_ARM64)
        return "`perf record -d -e arm_spe/ts_enable=1,load_filter=1,store_filter=1/ -- CMD`";
    return "`perf mem record -- CMD`";
}

static int warn_about_samples(const struct perf_import *import, struct stallmap_error *error)
{
    size_t events = 0;
    VEC_EACH (event, &import->header.events)
        events += event->samples > 0;
    if (import->addresses || import->spe.addresses || (!events && !import->spe.samples))
        return 0;
    return import_warn(import->sink, error,
                       "%s has no data addresses, so only code is shown. Record them with %s, or without "
                       "sampling hardware with `perf record -d -e cpu-clock --user-regs -- CMD`",
                       import->file.path, hardware_advice(&import->header));
}

static int run(struct perf_import *import, struct stallmap_error *error)
{
    const struct perf_header *header = &import->header;
    struct perf_stream *stream = &import->main.stream;
    TRY(perf_header_read(&import->file, &import->header, error));
    TRY(ordering_init(&import->ordering, import->sink->events, error));
    stream->window = (struct window){import->file, .offset = header->data_start, .end = header->data_end};
    while (import->main.time != UINT64_MAX)
        TRY(take_some_records(import, &import->main, error));
    if (stream->cut && header->data_end < import->file.size)
        return fail_damaged(error, &import->file, stream->window.offset,
                            "a record runs past the end of the data");
    if (!header->events.count)
        return fail(error, EBADMSG, "%s is cut off at byte %" PRIu64 ", before it describes any event",
                    import->file.path, import->file.size);
    if (header->is_directory)
        TRY(open_parts(import, error));
    TRY(merge_parts(import, error));
    TRY(begin(import, error));
    TRY(ordering_release(&import->ordering, UINT64_MAX, error));
    if (import->restated_lost > import->lost) {
        struct event rest = {EVENT_LOST, .lost = {LOSS_SAMPLES, import->restated_lost - import->lost}};
        TRY(ordering_add(&import->ordering, &rest, error));
    }
    TRY(warn_about_file(import, error));
    return warn_about_samples(import, error);
}

static int read_perf_data(int fd, const char *path, const struct import_sink *sink,
                          struct stallmap_error *error)
{
    struct perf_import import = {.sink = sink};
    TRY(input_file_init(&import.file, fd, path, error));
    perf_spe_init(&import.spe, sink->events);
    int result = run(&import, error);
    VEC_EACH (part, &import.parts) {
        close(part->stream.window.file.fd);
        perf_stream_free(&part->stream);
    }
    vec_free(&import.parts);
    perf_stream_free(&import.main.stream);
    perf_spe_free(&import.spe);
    ordering_free(&import.ordering);
    perf_header_free(&import.header);
    return result;
}

const struct importer perf_data_importer = {recognises, read_perf_data};
