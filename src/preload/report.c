#include "preload/report.h"

#include "preload/shadow.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* System calls are made directly here: libc's wrappers are cancellation points, and others may replace them.
 */

#define NAP_NANOSECONDS 200000
#define NAPS_BEFORE_CHECKING 100 /* that the recorder still exists */
#define NAPS_BEFORE_GIVING_UP 15000

static struct channel *channel;
static char channel_path[64];
static _Atomic uint32_t losses_seen;

/* The kernel zeroes this in the child of any kind of fork. */
static union {
    _Atomic uint32_t pid;
    _Alignas(LARGEST_PAGE) char page[LARGEST_PAGE];
} until_fork;
static bool fork_wipes;

static struct channel *map_channel(void)
{
    /* After the recorder has gone, the path can lead to anything. */
    struct stat file;
    if (stat(channel_path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size != sizeof *channel)
        return NULL;
    long fd = syscall(SYS_openat, AT_FDCWD, channel_path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    long mapping = syscall(SYS_mmap, NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0L);
    syscall(SYS_close, fd);
    return mapping == -1 ? NULL : (struct channel *)mapping;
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
    struct channel *mapped = map_channel();
    if (!mapped)
        return false;
    if (mapped->version != CHANNEL_VERSION || mapped->key != strtoull(colon + 1, NULL, 16)) {
        syscall(SYS_munmap, mapped, sizeof *mapped);
        return false;
    }
    madvise(mapped, sizeof *mapped, MADV_DONTDUMP);
    fork_wipes = madvise(&until_fork, sizeof until_fork, MADV_WIPEONFORK) == 0;
    shadow_start();
    channel = mapped;
    return reporting_pid() != 0;
}

static OUT_OF_LINE uint32_t learn_pid(void)
{
    KEEP_ERRNO;
    struct stat namespace;
    if (channel->pid_namespace && stat("/proc/self/ns/pid", &namespace) == 0 &&
        namespace.st_ino != channel->pid_namespace) {
        resting_mode = MODE_PASSING;
        return 0;
    }
    uint32_t pid = (uint32_t)getpid();
    if (fork_wipes)
        until_fork.pid = pid;
    return pid;
}

uint32_t reporting_pid(void)
{
    uint32_t pid = until_fork.pid;
    return LIKELY(pid) ? pid : learn_pid();
}

static bool has_room(struct report_ring *ring)
{
    uint64_t tail = ring->tail;
    return ring->head - tail < RING_SLOTS;
}

/* Counts naps instead of reading the clock, since a job that is suspended as a whole has lost nothing. */
static OUT_OF_LINE bool wait_for_room(struct report_ring *ring)
{
    KEEP_ERRNO;
    uint64_t drained_at = channel->drained_at;
    for (int naps = 1; !has_room(ring); naps++) {
        if (channel->drained_at != drained_at) {
            drained_at = channel->drained_at;
            naps = 1;
        }
        if (channel->closed || channel->given_up == drained_at)
            return false;
        if (naps == NAPS_BEFORE_GIVING_UP ||
            (naps % NAPS_BEFORE_CHECKING == 0 && access(channel_path, F_OK) != 0 && errno == ENOENT))
            channel->given_up = drained_at;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
    return true;
}

static struct slot *claim_slot(uint64_t *position)
{
    if (UNLIKELY(!self.ring))
        self.ring = channel->next_ring++ % RING_COUNT + 1;
    struct report_ring *ring = &channel->rings[self.ring - 1];
    for (int attempt = 0; attempt < RING_SLOTS && (has_room(ring) || wait_for_room(ring)); attempt++) {
        *position = ring->head++;
        struct slot *slot = &channel->slots[self.ring - 1][*position % RING_SLOTS];
        uint64_t state = slot->state;
        if (slot_kind(state) == REPORT_EMPTY && state < slot_state(*position, REPORT_EMPTY) &&
            atomic_compare_exchange_strong(&slot->state, &state, slot_state(*position, REPORT_UNFINISHED)))
            return slot;
    }
    return NULL;
}

static void note_drop(void)
{
    uint64_t now = monotonic_now(), none = 0;
    channel->last_drop = now;
    atomic_compare_exchange_strong(&channel->first_drop, &none, now);
}

bool report(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id)
{
    if (UNLIKELY(channel->closed))
        resting_mode = MODE_PASSING;
    uint32_t pid = reporting_pid();
    if (UNLIKELY(resting_mode != MODE_TRACKING))
        return false;
    if (UNLIKELY(losses_seen != channel->losses)) {
        losses_seen = channel->losses;
        shadow_forget_all();
    }
    uint64_t position;
    struct slot *slot = channel->given_up == channel->drained_at ? NULL : claim_slot(&position);
    if (UNLIKELY(!slot)) {
        note_drop();
        return false;
    }
    /* Stamped after the claim: whatever the recorder has not seen claimed is younger than its last look. */
    slot->report = (struct report){monotonic_now(), address, size, pid, id};
    atomic_store_explicit(&slot->state, slot_state(position, kind), memory_order_release);
    return true;
}
