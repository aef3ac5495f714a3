#include "tracker/reports.h"

#include "base/error.h"

#include <limits.h>
#include <sys/sysmacros.h>

#define TERMINATED(text) ((text)[sizeof(text) - 1] = '\0', (text))

static bool describe_block(struct event *event, enum event_kind kind, const struct report *report)
{
    event->kind = kind;
    event->block.address = report->address;
    event->block.size = report->size;
    event->block.chain = report->id;
    return true;
}

/* `event` comes with the time and the process. */
static bool describe(struct event *event, enum report_kind kind, const struct report *report)
{
    switch (kind) {
    case REPORT_START:
        event->kind = EVENT_TRACKER_START;
        event->tracking = (enum tracking)report->id;
        return true;
    case REPORT_CALL:
        event->kind = EVENT_CALL;
        event->call.id = report->id;
        event->call.inner = (uint32_t)report->size;
        event->call.return_address = report->address;
        return report->size < report->id && report->id < 1 << CHAIN_BITS;
    case REPORT_ALLOCATE:
        return describe_block(event, EVENT_ALLOCATE, report);
    case REPORT_FREE:
        return describe_block(event, EVENT_FREE, report);
    case REPORT_MMAP:
        return describe_block(event, EVENT_MMAP_CALL, report);
    case REPORT_MUNMAP:
        return describe_block(event, EVENT_MUNMAP_CALL, report);
    case REPORT_THREAD_STACK:
        describe_block(event, EVENT_THREAD_STACK, report);
        event->block.chain = 0;
        event->tid = report->id;
        return true;
    case REPORT_THREAD_POINTER:
        event->kind = EVENT_THREAD_POINTER;
        event->thread_pointer = report->address;
        event->tid = report->id;
        return true;
    case REPORT_TLS_BLOCK:
        event->kind = EVENT_TLS_BLOCK;
        event->tls.module_address = report->address;
        event->tls.offset = (int64_t)report->size;
        return true;
    case REPORT_PHASE_BEGIN:
    case REPORT_PHASE_END:
        event->kind = kind == REPORT_PHASE_BEGIN ? EVENT_PHASE_BEGIN : EVENT_PHASE_END;
        return true;
    case REPORT_FORK:
        event->kind = EVENT_FORK;
        event->tid = report->id;
        event->time = report->address ? report->address : report->time;
        event->fork.parent_pid = (uint32_t)(report->size >> 32);
        event->fork.parent_tid = (uint32_t)report->size;
        return true;
    case REPORT_EXIT:
        event->kind = EVENT_EXIT;
        event->tid = report->id;
        return true;
    case REPORT_NO_TIMER:
        event->kind = EVENT_LOST;
        event->tid = report->id;
        event->lost.what = LOSS_THREADS;
        event->lost.count = 1;
        return true;
    default:
        return false;
    }
}

static void describe_sample(struct event *event, const struct report *report,
                            const struct sample_detail *sample, const void *stack, struct thread_state *state)
{
    *state = (struct thread_state){.known = sample->known,
                                   .flags_known = true,
                                   .flags = sample->flags,
                                   .stack_address = sample->stack_address,
                                   .stack = stack,
                                   .stack_size = sample->stack_size};
    memcpy(state->registers, sample->registers, sizeof state->registers);
    event->kind = EVENT_SAMPLE;
    event->tid = report->id;
    event->sample.state = sample->known ? state : NULL;
    event->sample.taken = (struct stallmap_sample){.time = event->time,
                                                   .ip = report->address,
                                                   .period = report->size,
                                                   .pid = event->pid,
                                                   .tid = event->tid,
                                                   .cpu = sample->cpu,
                                                   .unit = STALLMAP_UNIT_CPU_TIME,
                                                   .method = STALLMAP_METHOD_SIGNAL};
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

static int deliver_detailed(struct tasks *tasks, enum report_kind kind, const struct report *report,
                            union detail *detail, const void *stack, const struct event_sink *sink,
                            struct stallmap_error *error)
{
    struct event event = {.time = report->time, .pid = report->pid};
    struct thread_state state;
    char path[PATH_MAX];
    switch (kind) {
    case REPORT_SAMPLE:
        describe_sample(&event, report, &detail->sample, stack, &state);
        break;
    case REPORT_MAP:
        describe_mapping(&event, report, &detail->mapping, path);
        break;
    case REPORT_EXEC:
        event.kind = EVENT_EXEC;
        event.tid = report->id;
        event.name = TERMINATED(detail->name);
        break;
    case REPORT_ARENA:
        event.kind = EVENT_ARENA;
        event.arena.address = report->address;
        event.arena.size = report->size;
        event.arena.name = TERMINATED(detail->name);
        break;
    default:
        return 0;
    }
    TRY(tasks_follow(tasks, &event, sink, error));
    return event_deliver(sink, &event, error);
}

int deliver_report(struct tasks *tasks, enum report_kind kind, const struct report *report,
                   union detail *detail, const void *stack, const struct event_sink *sink,
                   struct stallmap_error *error)
{
    if (detail)
        return deliver_detailed(tasks, kind, report, detail, stack, sink, error);
    if (kind == REPORT_FORKING)
        return tasks_pair_fork(tasks, report->address) ? 0 : fail_memory(error);
    struct event event;
    event.time = report->time;
    event.pid = report->pid;
    event.tid = 0;
    if (!describe(&event, kind, report))
        return 0;
    if (kind == REPORT_FORK && report->address && !tasks_pair_fork(tasks, report->address))
        return fail_memory(error);
    if (kind == REPORT_FORK || kind == REPORT_EXIT)
        TRY(tasks_follow(tasks, &event, sink, error));
    return event_deliver(sink, &event, error);
}
