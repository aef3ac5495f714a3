/* The calls of machine/gate.h. Descriptors are real eventfds, so that they can be polled; in a live
 * run they are real events. */
#include "kernel.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

void (*standin_before_open)(void);

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&kernel.lock);
}

#define LOCKED() __attribute__((cleanup(unlock), unused)) int locked_ = pthread_mutex_lock(&kernel.lock)

static struct event *event_of(int fd)
{
    VEC_EACH (event, &kernel.events)
        if ((*event)->fd == fd)
            return *event;
    return NULL;
}

static int or_errno(long result)
{
    return result < 0 ? -errno : (int)result;
}

size_t standin_open_events(void)
{
    LOCKED();
    return kernel.events.count + (kernel.locked > 0);
}

int gate_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    if (standin_before_open)
        standin_before_open();
    LOCKED();
    struct event *leader = event_of(group_fd);
    int status = group_fd >= 0 && !leader ? -EBADF : judge_event(attr, pid, cpu, leader);
    if (status < 0)
        return status;
    int fd = kernel.live ? open_real_event(attr, pid, cpu, group_fd)
                         : or_errno(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd < 0 || (kernel.live && is_left_to_the_real_kernel(attr)))
        return fd;
    struct event *event = malloc(sizeof *event);
    if (!event || !vec_push(&kernel.events, event))
        abort();
    *event = (struct event){
        *attr, fd, cpu, pid ? pid : gettid(), ++kernel.last_id, .enabled = !attr->disabled, .leader = leader};
    if (kernel.live) { /* operations are logged only after the exec */
        event->enabled |= attr->enable_on_exec;
        ioctl(fd, PERF_EVENT_IOC_ID, &event->id);
    }
    return fd;
}

static int redirect(struct event *event, struct event *output)
{
    if (!output || !output->control || output->cpu != event->cpu ||
        (event->cpu < 0 && output->pid != event->pid) ||
        output->attr.use_clockid != event->attr.use_clockid || event->control)
        return -EINVAL;
    event->output = output;
    return 0;
}

static int change_period(struct event *event, uint64_t period)
{
    bool ibs = event->attr.type == TYPE_IBS_OP || event->attr.type == TYPE_IBS_FETCH;
    if (!event->attr.sample_period || !period || (ibs && kernel.version >= VERSION(6, 14) && period % 16))
        return -EINVAL;
    event->attr.sample_period = period;
    return 0;
}

int gate_ioctl(int fd, unsigned long request, unsigned long argument)
{
    LOCKED();
    struct event *event = event_of(fd);
    if (kernel.live) {
        catch_up();
        int status = or_errno(ioctl(fd, request, argument));
        if (status < 0 || !event)
            return status;
    }
    if (!event)
        return -EBADF;
    switch (request) {
    case PERF_EVENT_IOC_ID:
        *(uint64_t *)argument = event->id;
        return 0;
    case PERF_EVENT_IOC_SET_OUTPUT:
        return redirect(event, event_of((int)argument));
    case PERF_EVENT_IOC_PERIOD:
        return change_period(event, *(uint64_t *)argument);
    case PERF_EVENT_IOC_DISABLE:
        spe_close_chunk(event, 0, 0);
        event->enabled = false;
        return 0;
    case PERF_EVENT_IOC_ENABLE:
        event->enabled = true;
        return 0;
    default:
        return -ENOTTY;
    }
}

ssize_t gate_read(int fd, void *buffer, size_t size)
{
    LOCKED();
    const struct event *event = event_of(fd);
    if (!event)
        return kernel.live ? or_errno(read(fd, buffer, size)) : -EBADF;
    uint64_t words[] = {0, event->lost};
    size_t length = event->attr.read_format & PERF_FORMAT_LOST ? 16 : 8;
    if (size < length)
        return -ENOSPC;
    memcpy(buffer, words, length);
    return (ssize_t)length;
}

static bool may_map(const struct event *event, size_t size, size_t offset)
{
    size_t page = (size_t)getpagesize();
    if (!event || (event->attr.inherit && event->cpu < 0))
        return false;
    if (!offset)
        return !event->output && size >= page && powerof2(size - page) && size % page == 0;
    const struct perf_event_mmap_page *control = event->control;
    return event->attr.type == TYPE_SPE && control && offset >= page + event->ring_size &&
           offset == control->aux_offset && size == control->aux_size && powerof2(size) && size >= 2 * page;
}

static int map_real(int fd, size_t size, void **mapping)
{
    *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (*mapping == MAP_FAILED)
        return -errno;
    kernel.locked += size;
    return 0;
}

static int map_real_ring(struct ring *ring, int fd, size_t size)
{
    static uint64_t unwrapped[UINT16_MAX / 8 + 1];
    size_t page = (size_t)getpagesize();
    uint8_t *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *ring = (struct ring){(void *)mapping, mapping + page, size - page, .unwrapped = unwrapped};
    return 0;
}

int gate_map(int fd, size_t size, off_t offset, void **mapping)
{
    LOCKED();
    struct event *event = event_of(fd);
    if (kernel.live && !event)
        return map_real(fd, size, mapping);
    if (!may_map(event, size, (size_t)offset))
        return -EINVAL;
    if (size > kernel.lockable - kernel.locked)
        return -EPERM;
    if (kernel.live && !offset) {
        int status = map_real_ring(&event->real_ring, fd, size);
        if (status < 0)
            return status;
    }
    kernel.locked += size;
    *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (offset) {
        event->aux = *mapping;
        spe_publish_clock(event->control);
    } else {
        event->control = *mapping;
        event->output = event;
        event->ring_size = size - (size_t)getpagesize();
    }
    return 0;
}

void gate_unmap(void *mapping, size_t size)
{
    LOCKED();
    if (!mapping)
        return;
    VEC_EACH (event, &kernel.events) {
        if ((*event)->aux == mapping)
            (*event)->aux = NULL;
        if ((*event)->output && (*event)->output->control == mapping)
            (*event)->output = NULL;
    }
    VEC_EACH (event, &kernel.events) {
        if ((*event)->control != mapping)
            continue;
        if ((*event)->real_ring.control)
            munmap((*event)->real_ring.control, size);
        (*event)->control = (*event)->real_ring.control = NULL;
    }
    kernel.locked -= size;
    munmap(mapping, size);
}

void gate_close(int fd)
{
    LOCKED();
    struct event *closing = event_of(fd);
    size_t kept = 0;
    VEC_EACH (event, &kernel.events) {
        if ((*event)->leader == closing)
            (*event)->leader = NULL;
        if (*event != closing)
            kernel.events.items[kept++] = *event;
    }
    kernel.events.count = kept;
    if (closing || (kernel.live && fd >= 0))
        close(fd);
    free(closing);
}
