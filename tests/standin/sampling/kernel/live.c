/* A whole run: the real kernel gives the timer, breakpoints, maps and forks, and the program's log gives the
 * operations that the hardware samples. Each event of ours has a real one behind it, whose ring is copied
 * into ours, in time order with the hardware's records. */
#include "kernel.h"
#include "standin/sampling/live/log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define INTERRUPT_SKID 1500 /* nanoseconds */

static struct operation_log *shared;
static uint64_t performed;

void standin_go_live(const char *log_path)
{
    int fd = open(log_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (ftruncate(fd, sizeof *shared) != 0 ||
        (shared = mmap(NULL, sizeof *shared, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
        abort();
    close(fd);
    kernel.live = true;
    kernel.cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
}

static bool is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

bool is_left_to_the_real_kernel(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_BREAKPOINT || (attr->type == PERF_TYPE_SOFTWARE && !is_dummy(attr));
}

int open_real_event(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    struct perf_event_attr real = *attr;
    if (!is_left_to_the_real_kernel(attr) && !is_dummy(attr))
        real = (struct perf_event_attr){PERF_TYPE_SOFTWARE,  .config = PERF_COUNT_SW_DUMMY,
                                        .exclude_kernel = 1, .inherit = attr->inherit,
                                        .use_clockid = 1,    .clockid = attr->clockid};
    real.size = sizeof real;
    /* An event for a whole CPU is only a descriptor here, and needs no privilege. */
    int fd = (int)syscall(SYS_perf_event_open, &real, MAX(pid, 0), cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

/* The library gives all the events of a ring the same first and last fields. */
static uint64_t time_of(const struct perf_event_header *header)
{
    const uint64_t *words = (const uint64_t *)header;
    return header->type == PERF_RECORD_SAMPLE ? words[4] : words[header->size / sizeof *words - 3];
}

static void follow_task(const struct perf_event_header *header)
{
    const uint32_t *ids = (const uint32_t *)(header + 1); /* pid, parent's pid, tid, parent's tid */
    if (header->type == PERF_RECORD_FORK && !vec_push(&kernel.tasks, (struct task){ids[2], ids[3]}))
        abort();
    if (header->type == PERF_RECORD_EXIT)
        VEC_EACH (event, &kernel.events)
            spe_end_thread(*event, ids[2], time_of(header));
}

static void copy_real_records(uint64_t until)
{
    VEC_EACH (each, &kernel.events) {
        struct ring *ring = &(*each)->real_ring;
        const struct perf_event_header *header;
        for (uint64_t next = ring->tail;
             ring->control && (header = ring_peek(ring, &next)) && time_of(header) <= until;
             ring->tail = next) {
            follow_task(header);
            if (!append_if_room(*each, header))
                break;
            __atomic_store_n(&ring->control->data_tail, next, __ATOMIC_RELEASE);
        }
    }
}

void catch_up(void)
{
    if (!kernel.live)
        return;
    uint64_t began = monotonic_now(), claimed = MIN(shared->claimed, LOG_CAPACITY);
    for (; performed < claimed && shared->items[performed].ready; performed++) {
        struct act act = shared->items[performed].act;
        copy_real_records(act.time);
        act.time += INTERRUPT_SKID;
        if (act.kind != ACT_ARITHMETIC)
            standin_serve(&act);
        if (getenv("STANDIN_WRONG")) /* hardware whose addresses are useless */
            act.address ^= UINT64_C(1) << 44;
        perform(&act);
    }
    copy_real_records(began);
}

void standin_catch_up(void)
{
    pthread_mutex_lock(&kernel.lock);
    catch_up();
    pthread_mutex_unlock(&kernel.lock);
}
