#include "tracker/reports.h"

#include "base/error.h"

#include <limits.h>
#include <sys/sysmacros.h>

#define TERMINATED(text) ((text)[sizeof(text) - 1] = '\0', (text))

enum { MOST_TASK_IDS = 1 << 22 }; /* the kernel's limit */

uint64_t possible_time(struct report_reader *reader, uint64_t time)
{
    if (time > reader->now)
        reader->now = monotonic_now();
    return MAX(reader->opened_at, MIN(time, reader->now));
}

static bool is_task_id(uint64_t id)
{
    return id && id <= MOST_TASK_IDS;
}

/* The top byte of an address can be a tag. */
static bool is_range(const struct report *report)
{
    return report->address + report->size >= report->address && !(report->size >> 56);
}

static bool describe_block(struct event *event, enum event_kind kind, const struct report *report,
                           uint32_t id)
{
    uint32_t weight_bits = id >> CHAIN_BITS;
    event->kind = kind;
    event->block.address = report->address;
    event->block.size = report->size;
    event->block.chain = id % (1 << CHAIN_BITS);
    event->block.skipped = (1U << MIN(weight_bits, MOST_WEIGHT_BITS)) - 1;
    bool may_be_skipped = kind == EVENT_ALLOCATE && report->size <= LARGEST_SKIPPED_BLOCK;
    return is_range(report) && weight_bits <= (may_be_skipped ? MOST_WEIGHT_BITS : 0);
}

static bool describe_thread(struct event *event, enum event_kind kind, const struct report *report)
{
    event->kind = kind;
    event->tid = report->id;
    return is_task_id(report->id);
}

/* `event` comes with the time and the process. */
static bool describe(struct event *event, struct received_report *received)
{
    const struct report *report = &received->report;
    enum report_kind kind = received->kind;
    switch (kind) {
    case REPORT_START:
        event->kind = EVENT_TRACKER_START;
        event->tracking = (enum tracking)report->id;
        return report->id < TRACKING_KINDS;
    case REPORT_LIMIT:
        event->kind = EVENT_TRACKER_LIMIT;
        event->limit = (enum tracker_limit)report->id;
        return report->id < TRACKER_LIMITS;
    case REPORT_CALL:
        event->kind = EVENT_CALL;
        event->call.id = report->id;
        event->call.inner = (uint32_t)report->size;
        event->call.return_address = report->address;
        return report->size < report->id && report->id < 1 << CHAIN_BITS;
    case REPORT_ALLOCATE:
        return describe_block(event, EVENT_ALLOCATE, report, report->id);
    case REPORT_FREE:
        return describe_block(event, EVENT_FREE, report, 0);
    case REPORT_MMAP:
        return describe_block(event, EVENT_MMAP_CALL, report, report->id);
    case REPORT_MUNMAP:
        return describe_block(event, EVENT_MUNMAP_CALL, report, 0);
    case REPORT_THREAD_STACK:
        return describe_block(event, EVENT_THREAD_STACK, report, 0) &&
               describe_thread(event, EVENT_THREAD_STACK, report);
    case REPORT_THREAD_POINTER:
        event->thread_pointer = report->address;
        return describe_thread(event, EVENT_THREAD_POINTER, report);
    case REPORT_TLS_BLOCK:
    case REPORT_LATE_TLS_BLOCK:
        event->kind = EVENT_TLS_BLOCK;
        event->tls.module_address = report->address;
        event->tls.offset = (int64_t)report->size;
        return kind == REPORT_TLS_BLOCK || describe_thread(event, EVENT_LATE_TLS_BLOCK, report);
    case REPORT_PHASE_BEGIN:
    case REPORT_PHASE_END:
        event->kind = kind == REPORT_PHASE_BEGIN ? EVENT_PHASE_BEGIN : EVENT_PHASE_END;
        return true;
    case REPORT_ARENA:
        event->kind = EVENT_ARENA;
        event->arena.address = report->address;
        event->arena.size = report->size;
        event->arena.name = TERMINATED(received->detail.name);
        return is_range(report);
    default:
        return false;
    }
}

static bool describe_sample(const struct report_reader *reader, struct event *event,
                            const struct received_report *received, struct thread_state *state)
{
    const struct sample_detail *sample = &received->detail.sample;
    *state = (struct thread_state){.known = sample->known,
                                   .flags_known = true,
                                   .flags = sample->flags,
                                   .stack_address = sample->stack_address,
                                   .stack = received->stack,
                                   .stack_size = sample->stack_size};
    memcpy(state->registers, sample->registers, sizeof state->registers);
    event->sample.state = sample->known ? state : NULL;
    /* A thread's first period can have begun before it did, but by no more than the longest period. */
    uint64_t longest = event->time - reader->opened_at + SECOND;
    event->sample.taken =
        (struct stallmap_sample){.time = event->time,
                                 .ip = received->report.address,
                                 .period = received->report.size,
                                 .pid = event->pid,
                                 .tid = received->report.id,
                                 .cpu = sample->cpu < reader->cpu_count ? sample->cpu : STALLMAP_NO_CPU,
                                 .unit = STALLMAP_UNIT_CPU_TIME,
                                 .method = STALLMAP_METHOD_SIGNAL};
    return describe_thread(event, EVENT_SAMPLE, &received->report) && received->report.size - 1 < longest &&
           sample->stack_address + sample->stack_size >= sample->stack_address;
}

static void describe_mapping(struct event *event, const struct report *report, struct mapping_detail *mapping,
                             char resolved[PATH_MAX])
{
    /* The loader knows a library by the link through which it was found. */
    const char *path = TERMINATED(mapping->path);
    event->kind = EVENT_MAP;
    event->map = (struct mapping_event){
        .start = report->address,
        .size = report->size,
        .file_offset = mapping->file_offset,
        .path = path[0] == '/' && path[1] != '/' && realpath(path, resolved) ? resolved : path,
        .file = {mapping->inode,
                 major(mapping->device),
                 minor(mapping->device),
                 (uint8_t)MIN(mapping->build_id_size, BUILD_ID_MAX),
                 {0}},
        .executable = mapping->executable,
        .shared = mapping->shared,
    };
    memcpy(event->map.file.build_id, mapping->build_id, BUILD_ID_MAX);
}

static bool describe_fork(struct report_reader *reader, struct event *event, const struct report *report)
{
    event->time = report->address ? MIN(event->time, possible_time(reader, report->address)) : event->time;
    event->fork.parent_pid = (uint32_t)(report->size >> 32);
    event->fork.parent_tid = (uint32_t)report->size;
    return describe_thread(event, EVENT_FORK, report) && is_task_id(event->fork.parent_pid) &&
           is_task_id(event->fork.parent_tid);
}

/* What the kernel would tell under any other method. */
static int deliver_for_signal_method(struct report_reader *reader, struct received_report *received,
                                     const struct event_sink *sink, struct stallmap_error *error)
{
    const struct report *report = &received->report;
    struct event event = {.time = report->time, .pid = report->pid};
    struct thread_state state;
    char path[PATH_MAX];
    if (!reader->by_signal || !tasks_may_report(&reader->tasks, report->pid))
        return 0;
    bool is_fork = received->kind == REPORT_FORKING || (received->kind == REPORT_FORK && report->address);
    if (is_fork && !tasks_pair_fork(&reader->tasks, possible_time(reader, report->address)))
        return fail_memory(error);
    bool possible = false;
    switch (received->kind) {
    case REPORT_FORK:
        possible = describe_fork(reader, &event, report);
        break;
    case REPORT_EXEC:
        event.name = TERMINATED(received->detail.name);
        possible = describe_thread(&event, EVENT_EXEC, report);
        break;
    case REPORT_EXIT:
        possible = describe_thread(&event, EVENT_EXIT, report);
        break;
    case REPORT_NO_TIMER:
        event.lost.what = LOSS_THREADS;
        event.lost.count = 1;
        possible = describe_thread(&event, EVENT_LOST, report);
        break;
    case REPORT_MAP:
        describe_mapping(&event, report, &received->detail.mapping, path);
        possible = is_range(report);
        break;
    case REPORT_SAMPLE:
        possible = describe_sample(reader, &event, received, &state);
        break;
    default:
        break;
    }
    if (!possible)
        return 0;
    TRY(tasks_follow(&reader->tasks, &event, sink, error));
    return event_deliver(sink, &event, error);
}

int deliver_report(struct report_reader *reader, struct received_report *received,
                   const struct event_sink *sink, struct stallmap_error *error)
{
    struct report *report = &received->report;
    report->time = possible_time(reader, report->time);
    if (!is_task_id(report->pid))
        return 0;
    if (received->kind >= REPORT_FORKING)
        return deliver_for_signal_method(reader, received, sink, error);
    struct event event;
    event.time = report->time;
    event.pid = report->pid;
    event.tid = 0;
    return describe(&event, received) ? event_deliver(sink, &event, error) : 0;
}
