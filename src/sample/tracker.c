/* The program can write anything into the channel, so no index or size is taken from it unchecked. */
#include "sample/tracker.h"

#include "base/error.h"
#include "machine/files.h"
#include "preload/channel.h"
#include "sample/tracker_environment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* How long other events are held back for a writer that was interrupted in the middle of a report. */
#define PATIENCE (250 * MILLISECOND)

struct unfinished {
    struct slot *slot;
    uint64_t not_before, noticed;
};

struct tracker {
    int fd;
    struct channel *channel;
    uint64_t tails[RING_COUNT];
    uint64_t drained_at;
    VEC(struct unfinished) unfinished;
    struct arena arena;
    char **environment;
};

static int open_channel(struct tracker *tracker, struct stallmap_error *error)
{
    tracker->fd = above_standard_streams(memfd_create("stallmap", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (tracker->fd < 0)
        return fail_errno(error, -tracker->fd, "cannot make the tracker's buffer");
    void *mapping = MAP_FAILED;
    if (ftruncate(tracker->fd, sizeof(struct channel)) == 0 &&
        fcntl(tracker->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        mapping = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED, tracker->fd, 0);
    if (mapping == MAP_FAILED)
        return fail_errno(error, errno, "cannot map the tracker's buffer");
    struct channel *channel = tracker->channel = mapping;
    struct stat namespace;
    channel->version = CHANNEL_VERSION;
    channel->drained_at = channel->key = tracker->drained_at = monotonic_now();
    channel->pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
    return 0;
}

int tracker_open(const char *library, struct tracker **tracker, struct stallmap_error *error)
{
    struct tracker *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    int status = open_channel(made, error);
    if (status == 0) {
        char *variable = arena_format(&made->arena, CHANNEL_VARIABLE "=/proc/%d/fd/%d:%" PRIx64, getpid(),
                                      made->fd, made->drained_at);
        status = tracker_make_environment(&made->arena, library, variable, &made->environment, error);
    }
    if (status < 0)
        tracker_close(made);
    else
        *tracker = made;
    return status;
}

void tracker_close(struct tracker *tracker)
{
    if (!tracker)
        return;
    if (tracker->channel) {
        tracker->channel->closed = true;
        munmap(tracker->channel, sizeof *tracker->channel);
    }
    close_pointed_to(&tracker->fd);
    vec_free(&tracker->unfinished);
    arena_free(&tracker->arena);
    free(tracker);
}

char *const *tracker_environment(const struct tracker *tracker)
{
    return tracker->environment;
}

static bool describe_block(struct event *event, enum event_kind kind, const struct report *report)
{
    event->kind = kind;
    event->block.address = report->address;
    event->block.size = report->size;
    event->block.chain = report->id;
    return true;
}

static bool translate(enum report_kind kind, const struct report *report, struct event *event)
{
    event->time = report->time;
    event->pid = report->pid;
    event->tid = 0;
    switch (kind) {
    case REPORT_START:
        event->kind = EVENT_TRACKER_START;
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
    default:
        return false;
    }
}

/* Empties a finished slot. */
static int deliver(struct slot *slot, uint64_t state, const struct event_sink *sink,
                   struct stallmap_error *error)
{
    struct report report = slot->report;
    atomic_store_explicit(&slot->state, state - slot_kind(state), memory_order_release);
    struct event event;
    return translate(slot_kind(state), &report, &event) ? event_deliver(sink, &event, error) : 0;
}

static int drain_ring(struct tracker *tracker, size_t index, const struct event_sink *sink,
                      struct tracker_progress *progress, struct stallmap_error *error)
{
    struct report_ring *ring = &tracker->channel->rings[index];
    uint64_t *tail = &tracker->tails[index];
    uint64_t waiting = MIN(ring->head - *tail, 2 * RING_SLOTS);
    progress->busy |= waiting > RING_SLOTS / 64;
    for (; waiting > 0; waiting--) {
        uint64_t position = (*tail)++, emptied = slot_state(position, REPORT_EMPTY);
        struct slot *slot = &tracker->channel->slots[index][position % RING_SLOTS];
        uint64_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
        if (slot_kind(state) == REPORT_EMPTY && atomic_compare_exchange_strong(&slot->state, &state, emptied))
            continue;
        if (state - slot_kind(state) != emptied)
            continue; /* still set aside from an earlier round */
        if (slot_kind(state) != REPORT_UNFINISHED)
            TRY(deliver(slot, state, sink, error));
        else if (tracker->unfinished.count < RING_COUNT * RING_SLOTS &&
                 !vec_push(&tracker->unfinished,
                           (struct unfinished){slot, tracker->drained_at, monotonic_now()}))
            return fail_memory(error);
    }
    ring->tail = *tail;
    return 0;
}

static int drain_unfinished(struct tracker *tracker, const struct event_sink *sink,
                            struct stallmap_error *error)
{
    for (size_t i = tracker->unfinished.count; i-- > 0;) {
        struct slot *slot = tracker->unfinished.items[i].slot;
        uint64_t state = slot->state;
        if (slot_kind(state) != REPORT_UNFINISHED) {
            tracker->unfinished.items[i] = tracker->unfinished.items[--tracker->unfinished.count];
            TRY(deliver(slot, state, sink, error));
        }
    }
    return 0;
}

/* Nothing is reported between the first drop and the last, so the blocks known at either may be stale. */
static int report_drops(struct channel *channel, const struct event_sink *sink, struct stallmap_error *error)
{
    struct event lost = {.kind = EVENT_TRACKER_LOST, .time = atomic_exchange(&channel->first_drop, 0)};
    if (!lost.time)
        return 0;
    TRY(event_deliver(sink, &lost, error));
    lost.time = channel->last_drop;
    channel->losses++;
    return event_deliver(sink, &lost, error);
}

int tracker_drain(struct tracker *tracker, const struct event_sink *sink, struct tracker_progress *progress,
                  struct stallmap_error *error)
{
    uint64_t now = monotonic_now();
    *progress = (struct tracker_progress){.complete_until = UINT64_MAX};
    TRY(drain_unfinished(tracker, sink, error));
    for (size_t i = 0; i < RING_COUNT; i++)
        TRY(drain_ring(tracker, i, sink, progress, error));
    tracker->channel->drained_at = tracker->drained_at = now;
    VEC_EACH (unfinished, &tracker->unfinished)
        if (unfinished->noticed + PATIENCE > now)
            progress->complete_until = MIN(progress->complete_until, unfinished->not_before);
    return report_drops(tracker->channel, sink, error);
}
