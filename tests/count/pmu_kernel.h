/* A kernel with a PMU, in place of machine/gate.c. Time passes only in kernel_run, and an event counts
 * kernel_rate(config) times a nanosecond while it has a counter. */
#ifndef TESTS_COUNT_PMU_KERNEL_H
#define TESTS_COUNT_PMU_KERNEL_H

#include "machine/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

struct fake_event {
    struct perf_event_attr attr;
    int leader, budget;
    bool open, on;
    uint64_t value, enabled, running;
    struct perf_event_mmap_page page;
};

static struct fake_kernel {
    struct fake_event events[64]; /* by descriptor */
    unsigned counters, held_by_watchdog, reads, paranoid;
    int refusal; /* of every open */
    bool user_reads, user_time;
    double (*core_share)(uint32_t pmu_type); /* of the time, for a hybrid CPU */
} kernel;

// NOLINTBEGIN(bugprone-macro-parentheses): `event` is being declared
#define EACH_FAKE_EVENT(event)                                                                               \
    for (struct fake_event *event = kernel.events; event < kernel.events + 64; event++)                      \
        if (event->open)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t kernel_rate(uint64_t config)
{
    return (config & 0xff) + 1;
}

static inline unsigned counters_needed(int leader)
{
    unsigned needed = 0;
    EACH_FAKE_EVENT(event)
    needed += event->leader == leader && event->attr.type != PERF_TYPE_SOFTWARE;
    return needed;
}

static inline double kernel_share(const struct fake_event *event)
{
    unsigned usable = kernel.counters - kernel.held_by_watchdog, wanted = 0,
             ours = counters_needed(event->leader);
    if (ours && kernel.core_share)
        return kernel.core_share(event->attr.type == PERF_TYPE_HARDWARE ? (uint32_t)(event->attr.config >> 32)
                                                                        : event->attr.type);
    EACH_FAKE_EVENT(other)
    wanted += kernel.events[other->leader].on && other->attr.type != PERF_TYPE_SOFTWARE;
    return ours > usable ? 0 : !ours || wanted <= usable ? 1 : (double)usable / wanted;
}

/* The register holds a negative number of 48 bits, as it does on the way to an overflow. */
#define FAKE_REGISTER (((uint64_t)1 << 48) - 1000)

static inline void kernel_run(uint64_t nanoseconds)
{
    EACH_FAKE_EVENT(event)
    {
        bool on = kernel.events[event->leader].on;
        uint64_t running = on ? (uint64_t)((double)nanoseconds * kernel_share(event) + 0.5) : 0;
        event->enabled += on ? nanoseconds : 0;
        event->running += running;
        event->value += running * kernel_rate(event->attr.config);
        event->page.lock += 2;
        event->page.index = running ? (uint32_t)(event - kernel.events) + 1 : 0;
        event->page.offset = (int64_t)event->value + 1000;
        /* The page lags, and its clock makes up the difference. */
        event->page.time_offset = running / 2;
        event->page.time_enabled = event->enabled - running / 2;
        event->page.time_running = event->running - running / 2;
        event->page.pmc_width = 48;
        event->page.cap_user_rdpmc = kernel.user_reads;
        event->page.cap_user_time = kernel.user_time;
    }
}

int gate_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    (void)cpu;
    if (kernel.refusal)
        return -kernel.refusal;
    if ((kernel.paranoid >= 2 && !attr->exclude_kernel) || (kernel.paranoid >= 1 && pid < 0))
        return -EACCES;
    if (attr->precise_ip > 1)
        return -EOPNOTSUPP;
    if (group_fd >= 0 && attr->type != PERF_TYPE_SOFTWARE && counters_needed(group_fd) == kernel.counters)
        return -EINVAL;
    bool topdown = attr->type == PERF_TYPE_RAW && (attr->config & 0xf8ff) == 0x8000;
    if (topdown && (group_fd < 0 || kernel.events[group_fd].attr.config != 0x400))
        return -EINVAL;
    int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    kernel.events[fd] = (struct fake_event){.attr = *attr,
                                            .leader = group_fd < 0 ? fd : group_fd,
                                            .open = true,
                                            .on = attr->enable_on_exec || !attr->disabled};
    return fd;
}

int gate_ioctl(int fd, unsigned long request, unsigned long argument)
{
    struct fake_event *event = &kernel.events[fd];
    if (request == PERF_EVENT_IOC_DISABLE && !event->enabled)
        kernel_run(1); /* even the shortest run takes some time */
    event->budget += request == PERF_EVENT_IOC_REFRESH ? (int)argument : 0;
    event->on = request != PERF_EVENT_IOC_DISABLE;
    kernel_run(0);
    return 0;
}

ssize_t gate_read(int fd, void *buffer, size_t size)
{
    const struct fake_event *leader = &kernel.events[fd];
    uint64_t words[3 + 64] = {leader->value, leader->enabled, leader->running};
    size_t count = 3;
    if (leader->attr.read_format & PERF_FORMAT_GROUP) {
        EACH_FAKE_EVENT(event)
        if (event->leader == fd)
            words[count++] = event->value;
        words[0] = count - 3;
    }
    if (size < count * sizeof *words)
        return -ENOSPC;
    kernel.reads++;
    memcpy(buffer, words, count * sizeof *words);
    return (ssize_t)(count * sizeof *words);
}

int gate_map(int fd, size_t size, off_t offset, void **mapping)
{
    (void)size, (void)offset;
    *mapping = &kernel.events[fd].page;
    return 0;
}

void gate_unmap(void *mapping, size_t size)
{
    (void)mapping, (void)size;
}

void gate_close(int fd)
{
    if (fd >= 0 && close(fd) == 0)
        kernel.events[fd].open = false;
}

#endif
