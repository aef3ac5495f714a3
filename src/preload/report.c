#include "preload/report.h"

#include "preload/kernel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define NAP_NANOSECONDS 200000
#define NAPS_BEFORE_CHECKING 100 /* that the recorder still exists */
#define NAPS_BEFORE_GIVING_UP 15000

struct tracker_channel *channel;
static char channel_path[64];
static _Atomic bool connected;
static _Atomic uint64_t clock_lost_at;

/* The kernel zeroes this in the child of any kind of fork. */
static union {
    _Atomic uint32_t pid;
    _Alignas(LARGEST_PAGE) char page[LARGEST_PAGE];
} until_fork;
static bool fork_wipes;

static struct tracker_channel *map_channel(void)
{
    /* After the recorder has gone, the path can lead to anything. */
    struct stat file = {0};
    if (SYSTEM_CALL(newfstatat, AT_FDCWD, channel_path, &file) != 0 || !S_ISREG(file.st_mode) ||
        file.st_size != sizeof *channel)
        return NULL;
    long fd = SYSTEM_CALL(openat, AT_FDCWD, channel_path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    long mapping = SYSTEM_CALL(mmap, NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    SYSTEM_CALL(close, fd);
    return mapping < 0 ? NULL : (struct tracker_channel *)mapping;
}

bool report_connect(void)
{
    /* Not getenv: a shell has its own, which does not work yet. */
    const char *value = NULL;
    for (char **variable = environ; variable && *variable && !value; variable++)
        if (starts_with(*variable, CHANNEL_VARIABLE "="))
            value = *variable + sizeof CHANNEL_VARIABLE;
    const char *colon = value ? strchr(value, ':') : NULL;
    if (!colon || (size_t)(colon - value) >= sizeof channel_path)
        return false;
    memcpy(channel_path, value, (size_t)(colon - value));
    struct tracker_channel *mapped = map_channel();
    if (!mapped)
        return false;
    if (mapped->version != CHANNEL_VERSION || mapped->key != strtoull(colon + 1, NULL, 16)) {
        SYSTEM_CALL(munmap, mapped, sizeof *mapped);
        return false;
    }
    SYSTEM_CALL(madvise, mapped, sizeof *mapped, MADV_DONTDUMP);
    fork_wipes = SYSTEM_CALL(madvise, &until_fork, sizeof until_fork, MADV_WIPEONFORK) == 0;
    channel = mapped;
    connected = true;
    return reporting_pid() != 0;
}

static void disconnect(void)
{
    connected = false;
    resting_mode = MODE_PASSING;
}

void report_without_clock(void)
{
    if (!clock_lost_at)
        clock_lost_at = monotonic_now();
    resting_mode = MODE_PASSING;
}

/* In another pid namespace, the recorder would know the process by another id. */
static OUT_OF_LINE uint32_t learn_pid(void)
{
    if (!connected)
        return 0;
    struct stat namespace = {0};
    long pid = SYSTEM_CALL(getpid, 0);
    if (pid < 0 ||
        (channel->pid_namespace && SYSTEM_CALL(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &namespace) == 0 &&
         namespace.st_ino != channel->pid_namespace)) {
        disconnect();
        return 0;
    }
    if (fork_wipes)
        until_fork.pid = (uint32_t)pid;
    return (uint32_t)pid;
}

uint32_t reporting_pid(void)
{
    uint32_t pid = until_fork.pid;
    return LIKELY(pid && connected) ? pid : learn_pid();
}

static uint64_t stamp(void)
{
    return LIKELY(!clock_lost_at) ? monotonic_now() : MAX(clock_lost_at, channel->drained_at);
}

static bool has_room(unsigned ring)
{
    uint64_t tail = channel->rings[ring].tail;
    return channel->rings[ring].head - tail < ring_capacity(ring);
}

static void nap(void)
{
    if (SYSTEM_CALL(nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}) == -EPERM)
        for (volatile int spins = 0; spins < NAP_NANOSECONDS; spins++)
            ;
}

/* Counts naps instead of reading the clock, since a job that is suspended as a whole has lost nothing. */
static OUT_OF_LINE bool wait_for_room(unsigned ring)
{
    uint64_t drained_at = channel->drained_at;
    for (int naps = 1; !has_room(ring); naps++) {
        if (channel->drained_at != drained_at) {
            drained_at = channel->drained_at;
            naps = 1;
        }
        if (channel->closed || channel->given_up == drained_at)
            return false;
        if (naps == NAPS_BEFORE_GIVING_UP ||
            (naps % NAPS_BEFORE_CHECKING == 0 &&
             SYSTEM_CALL(faccessat, AT_FDCWD, channel_path, F_OK) == -ENOENT))
            channel->given_up = drained_at;
        nap();
        channel->waited += NAP_NANOSECONDS;
    }
    return true;
}

INLINE bool claim_slot(struct draft *draft, unsigned ring)
{
    enum { SLOTS_AHEAD = 8 };
    if (channel->given_up == channel->drained_at)
        return false;
    for (uint64_t attempt = 0; attempt < ring_capacity(ring); attempt++) {
        if (!has_room(ring) && (draft->kind == REPORT_SAMPLE || !wait_for_room(ring)))
            break;
        draft->position = channel->rings[ring].head++;
        draft->slot = slot_at(channel, ring, draft->position);
        /* The recorder's core had those lines last. */
        __builtin_prefetch(slot_at(channel, ring, draft->position + SLOTS_AHEAD), 1);
        uint64_t state = draft->slot->state;
        if (slot_kind(state) == REPORT_EMPTY && state < slot_state(draft->position, REPORT_EMPTY) &&
            atomic_compare_exchange_strong(&draft->slot->state, &state,
                                           slot_state(draft->position, REPORT_UNFINISHED)))
            return true;
    }
    return false;
}

static void note_drop(enum report_kind kind)
{
    if (kind == REPORT_SAMPLE) {
        channel->lost_samples++;
        return;
    }
    uint64_t now = stamp(), none = 0;
    channel->last_drop = now;
    atomic_compare_exchange_strong(&channel->first_drop, &none, now);
}

struct draft report_begin(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id)
{
    struct draft draft = {.kind = kind};
    uint32_t pid = reporting_pid();
    if (UNLIKELY(!pid || channel->closed)) {
        if (pid)
            disconnect();
        return draft;
    }
    if (UNLIKELY(!self.ring))
        self.ring = channel->next_ring++ % SHORT_RINGS + 1;
    if (UNLIKELY(!claim_slot(&draft, has_detail(kind) ? LONG_RING : self.ring - 1))) {
        note_drop(kind);
        return (struct draft){0};
    }
    /* Stamped after the claim: whatever the recorder has not seen claimed is younger than its last look. */
    draft.slot->report = (struct report){stamp(), address, size, pid, id};
    return draft;
}

bool report(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id)
{
    struct draft draft = report_begin(kind, address, size, id);
    report_finish(&draft, true);
    return draft.slot;
}

void report_limit(enum tracker_limit limit)
{
    static _Atomic bool reported[TRACKER_LIMITS];
    if (!reported[limit])
        reported[limit] = report(REPORT_LIMIT, 0, 0, limit);
}
