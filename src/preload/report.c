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

struct channel *channel;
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

static bool has_room(unsigned ring)
{
    uint64_t tail = channel->rings[ring].tail;
    return channel->rings[ring].head - tail < ring_capacity(ring);
}

/* Counts naps instead of reading the clock, since a job that is suspended as a whole has lost nothing. */
static OUT_OF_LINE bool wait_for_room(unsigned ring)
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

INLINE bool claim_slot(struct draft *draft, unsigned ring, enum report_kind kind)
{
    if (channel->given_up == channel->drained_at)
        return false;
    for (uint64_t attempt = 0; attempt < ring_capacity(ring); attempt++) {
        if (!has_room(ring) && (kind == REPORT_SAMPLE || !wait_for_room(ring)))
            break;
        uint64_t position = channel->rings[ring].head++;
        *draft = (struct draft){slot_at(channel, ring, position), slot_state(position, kind)};
        uint64_t state = draft->slot->state;
        if (slot_kind(state) == REPORT_EMPTY && state < slot_state(position, REPORT_EMPTY) &&
            atomic_compare_exchange_strong(&draft->slot->state, &state,
                                           slot_state(position, REPORT_UNFINISHED)))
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
    uint64_t now = monotonic_now(), none = 0;
    channel->last_drop = now;
    atomic_compare_exchange_strong(&channel->first_drop, &none, now);
}

INLINE bool begin(struct draft *draft, unsigned ring, enum report_kind kind, struct report report)
{
    if (UNLIKELY(channel->closed))
        resting_mode = MODE_PASSING;
    report.pid = reporting_pid();
    if (UNLIKELY(resting_mode != MODE_TRACKING))
        return false;
    /* The first sign of a fork that ran no handlers. */
    if (UNLIKELY(self.pid != report.pid && self.pid))
        announce_thread();
    if (UNLIKELY(!claim_slot(draft, ring, kind))) {
        note_drop(kind);
        return false;
    }
    /* Stamped after the claim: whatever the recorder has not seen claimed is younger than its last look. */
    report.time = monotonic_now();
    draft->slot->report = report;
    return true;
}

union detail *report_begin(struct draft *draft, enum report_kind kind, uint64_t address, uint64_t size,
                           uint32_t id)
{
    if (!begin(draft, LONG_RING, kind, (struct report){.address = address, .size = size, .id = id}))
        return NULL;
    return &((struct long_slot *)draft->slot)->detail;
}

bool report(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id)
{
    if (UNLIKELY(!self.ring))
        self.ring = channel->next_ring++ % SHORT_RINGS + 1;
    if (UNLIKELY(losses_seen != channel->losses)) {
        losses_seen = channel->losses;
        shadow_forget_all();
    }
    struct draft draft;
    if (!begin(&draft, self.ring - 1, kind, (struct report){.address = address, .size = size, .id = id}))
        return false;
    report_finish(&draft);
    return true;
}
