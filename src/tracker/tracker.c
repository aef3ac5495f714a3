/* The program can write anything into the channel, so no index or size is taken from it unchecked. */
#include "tracker/tracker.h"

#include "base/error.h"
#include "machine/files.h"
#include "tracker/environment.h"
#include "tracker/reports.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* How long other events are held back for a writer that was interrupted in the middle of a report or a fork.
 */
#define PATIENCE (250 * MILLISECOND)
#define SLOTS_AHEAD 16
#define DEFAULT_FREQUENCY 1000
#define DEFAULT_STACK_SIZE 8192

struct unfinished {
    struct slot *slot;
    uint64_t not_before, noticed;
};

struct tracker {
    int fd;
    struct tracker_channel *channel;
    uint64_t tails[LONG_RING + 1];
    uint64_t drained_at;
    VEC(struct unfinished) unfinished;
    struct report_reader reader;
    struct arena arena;
    char **environment;
    struct received_report received;
};

/* `ulimit -f` holds for a file in memory too, so it is lifted for a moment where that is allowed. */
static int size_channel(int fd, struct stallmap_error *error)
{
    const size_t size = sizeof(struct tracker_channel);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_cur < size &&
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, MAX(limit.rlim_max, size)}) != 0)
        return fail(error, EFBIG, "the tracker's buffer counts as a file of %zu MiB: raise `ulimit -f`",
                    (size >> 20) + 1);
    int cause = ftruncate(fd, (off_t)size) == 0 ? 0 : errno;
    if (limit.rlim_cur < size)
        setrlimit(RLIMIT_FSIZE, &limit);
    return cause ? fail_errno(error, cause, "cannot make the tracker's buffer") : 0;
}

static int open_channel(struct tracker *tracker, struct stallmap_error *error)
{
    tracker->fd = above_standard_streams(memfd_create(TRACKER_BUFFER_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (tracker->fd < 0)
        return fail_errno(error, -tracker->fd, "cannot make the tracker's buffer");
    TRY(size_channel(tracker->fd, error));
    void *mapping = MAP_FAILED;
    if (fcntl(tracker->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        mapping =
            mmap(NULL, sizeof(struct tracker_channel), PROT_READ | PROT_WRITE, MAP_SHARED, tracker->fd, 0);
    if (mapping == MAP_FAILED)
        return fail_errno(error, errno, "cannot map the tracker's buffer");
    struct tracker_channel *channel = tracker->channel = mapping;
    struct stat namespace;
    channel->version = CHANNEL_VERSION;
    channel->stack_size = DEFAULT_STACK_SIZE;
    channel->drained_at = channel->key = tracker->drained_at = monotonic_now();
    tracker->reader.opened_at = tracker->reader.now = tracker->drained_at;
    tracker->reader.cpu_count = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    channel->pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
    return 0;
}

int tracker_open(const char *library, struct tracker **tracker, struct stallmap_error *error)
{
    struct tracker *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    tasks_init(&made->reader.tasks);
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
    tasks_free(&tracker->reader.tasks);
    arena_free(&tracker->arena);
    free(tracker);
}

char *const *tracker_environment(const struct tracker *tracker)
{
    return tracker->environment;
}

int tracker_sample_by_signal(struct tracker *tracker, uint32_t frequency, struct stallmap_error *error)
{
    timer_t trial;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &trial) != 0)
        return fail_errno(error, errno, "cannot sample by signal: no CPU-time timer (see ulimit -i)");
    timer_delete(trial);
    tracker->reader.by_signal = true;
    tracker->channel->sample_period = SECOND / MIN(frequency ? frequency : DEFAULT_FREQUENCY, SECOND);
    return 0;
}

void tracker_copy_stack(struct tracker *tracker, uint32_t bytes)
{
    tracker->channel->stack_size = bytes;
}

void tracker_allow(struct tracker *tracker, uint32_t block_interval, uint32_t growth)
{
    tracker->channel->block_interval = block_interval;
    tracker->channel->growth_allowance = growth;
}

uint64_t tracker_waiting_time(const struct tracker *tracker)
{
    return tracker->channel->waited;
}

void tracker_pause(struct tracker *tracker, bool paused)
{
    tracker->channel->paused = paused;
}

/* A sample whose stack later ones have overwritten goes without. */
static void take_stack(struct tracker_channel *channel, struct sample_detail *sample, void *stack)
{
    sample->stack_size = MIN(sample->stack_size, LARGEST_STACK_COPY);
    memcpy(stack, stack_copy_at(channel, sample->stack_position), sample->stack_size);
    atomic_thread_fence(memory_order_acquire);
    if (channel->stack_head - sample->stack_position > STACK_BUFFER_SIZE)
        sample->stack_size = 0;
}

/* Empties a finished slot. */
static int deliver(struct tracker *tracker, struct slot *slot, uint64_t state, const struct event_sink *sink,
                   struct stallmap_error *error)
{
    struct received_report *received = &tracker->received;
    received->kind = slot_kind(state);
    received->report = slot->report;
    bool is_long = (void *)slot >= (void *)tracker->channel->long_slots;
    if (is_long)
        received->detail = ((struct long_slot *)slot)->detail;
    if (is_long && received->kind == REPORT_SAMPLE)
        take_stack(tracker->channel, &received->detail.sample, received->stack);
    atomic_store_explicit(&slot->state, state - received->kind, memory_order_release);
    return is_long == has_detail(received->kind) ? deliver_report(&tracker->reader, received, sink, error)
                                                 : 0;
}

static bool set_aside(struct tracker *tracker, struct slot *slot)
{
    return tracker->unfinished.count >= SHORT_SLOTS ||
           vec_push(&tracker->unfinished, (struct unfinished){slot, tracker->drained_at, monotonic_now()});
}

static int drain_ring(struct tracker *tracker, unsigned ring, const struct event_sink *sink,
                      struct tracker_progress *progress, struct stallmap_error *error)
{
    uint64_t *tail = &tracker->tails[ring];
    uint64_t waiting = MIN(tracker->channel->rings[ring].head - *tail, 2 * ring_capacity(ring));
    progress->busy |= waiting > ring_capacity(ring) / 8;
    for (; waiting > 0; waiting--) {
        uint64_t position = (*tail)++, emptied = slot_state(position, REPORT_EMPTY);
        struct slot *slot = slot_at(tracker->channel, ring, position);
        __builtin_prefetch(slot_at(tracker->channel, ring, position + MIN(waiting - 1, SLOTS_AHEAD)), 1);
        uint64_t state = atomic_load_explicit(&slot->state, memory_order_acquire);
        if (slot_kind(state) == REPORT_EMPTY && atomic_compare_exchange_strong(&slot->state, &state, emptied))
            continue;
        if (state - slot_kind(state) != emptied)
            continue; /* still set aside from an earlier round */
        if (slot_kind(state) != REPORT_UNFINISHED)
            TRY(deliver(tracker, slot, state, sink, error));
        else if (!set_aside(tracker, slot))
            return fail_memory(error);
    }
    tracker->channel->rings[ring].tail = *tail;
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
            TRY(deliver(tracker, slot, state, sink, error));
        }
    }
    return 0;
}

static int deliver_losses(struct tracker *tracker, const struct event_sink *sink,
                          struct stallmap_error *error)
{
    struct tracker_channel *channel = tracker->channel;
    struct report_reader *reader = &tracker->reader;
    uint64_t samples = atomic_exchange(&channel->lost_samples, 0), now = monotonic_now();
    /* No kernel ticks more than once a millisecond. */
    samples = MIN(samples, ((now - reader->opened_at) / MILLISECOND + 1) * reader->cpu_count);
    if (samples && reader->by_signal)
        TRY(event_deliver(
            sink, &(struct event){.kind = EVENT_LOST, .time = now, .lost = {LOSS_SAMPLES, samples}}, error));
    uint64_t first_drop = atomic_exchange(&channel->first_drop, 0);
    if (!first_drop)
        return 0;
    /* Blocks known at the first drop may be stale, and so may any that were reported up to the last. */
    struct event lost = {.kind = EVENT_TRACKER_LOST, .time = possible_time(reader, first_drop)};
    TRY(event_deliver(sink, &lost, error));
    lost.time = possible_time(reader, channel->last_drop);
    return event_deliver(sink, &lost, error);
}

int tracker_drain(struct tracker *tracker, const struct event_sink *sink, struct tracker_progress *progress,
                  struct stallmap_error *error)
{
    uint64_t now = monotonic_now();
    *progress = (struct tracker_progress){0};
    TRY(drain_unfinished(tracker, sink, error));
    for (unsigned ring = 0; ring <= LONG_RING; ring++)
        TRY(drain_ring(tracker, ring, sink, progress, error));
    tracker->channel->drained_at = tracker->drained_at = now;
    TRY(tasks_find_exits(&tracker->reader.tasks, now, sink, error));
    progress->complete_until = tasks_complete_until(&tracker->reader.tasks, now - MIN(now, PATIENCE));
    VEC_EACH (unfinished, &tracker->unfinished)
        if (unfinished->noticed + PATIENCE > now)
            progress->complete_until = MIN(progress->complete_until, unfinished->not_before);
    return deliver_losses(tracker, sink, error);
}
