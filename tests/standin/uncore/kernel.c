/* A kernel with uncore counters, for the machine in the folder $STANDIN_ROOT. Its file `counts` has lines of
 *
 *     PMU-TYPE  CPU  CONFIG  CONFIG1  CORE  COUNT
 *
 * Each read of a counter lets one second pass for it. In that second it gains every COUNT whose line matches,
 * where CORE is -1 or the CPU that the program last pinned itself to. A box has four counters, which its
 * groups share in turns. $STANDIN_ERRNO makes every open fail. */
#include "base/util.h"
#include "base/vec.h"
#include "machine/gate.h"

#include <errno.h>
#include <sched.h>
#include <stallmap/machine.h>

enum { FIRST_FD = 10000, COUNTERS = 4 };

struct rate {
    unsigned type;
    int cpu, core;
    unsigned long long config, config1, count;
};

struct counter {
    struct perf_event_attr attr;
    int cpu;
    size_t leader;
    bool open, enabled;
    uint64_t value, enabled_time, running_time;
    VEC(const struct rate *) rates;
};

static VEC(struct rate) rates;
static VEC(struct counter) counters;
static int pinned_to = -1;

int __real_stallmap_machine_open(const char *sysroot, struct stallmap_machine **machine,
                                 struct stallmap_error *error);

int __wrap_stallmap_machine_open(const char *sysroot, struct stallmap_machine **machine,
                                 struct stallmap_error *error)
{
    const char *root = getenv("STANDIN_ROOT");
    char path[4096];
    snprintf(path, sizeof path, "%s/counts", root ? root : "");
    FILE *file = fopen(path, "re");
    for (struct rate rate; file && fscanf(file, "%u %d %llx %llx %d %llu", &rate.type, &rate.cpu,
                                          &rate.config, &rate.config1, &rate.core, &rate.count) == 6;)
        if (!vec_push(&rates, rate))
            abort();
    if (file)
        fclose(file);
    return __real_stallmap_machine_open(sysroot ? sysroot : root, machine, error);
}

int __wrap_sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set)
{
    (void)pid;
    for (size_t cpu = 0; cpu < 8 * size; cpu++)
        if (CPU_ISSET_S(cpu, size, set))
            pinned_to = (int)cpu;
    return 0;
}

static struct counter *counter_of(int fd)
{
    size_t index = (size_t)fd - FIRST_FD;
    return index < counters.count && counters.items[index].open ? &counters.items[index] : NULL;
}

static bool on_same_box(const struct counter *a, const struct counter *b)
{
    return a->open && a->attr.type == b->attr.type && a->cpu == b->cpu;
}

static bool fits_group(const struct counter *added)
{
    size_t members = 0;
    VEC_EACH (member, &counters) {
        if (!member->open || member->leader != added->leader)
            continue;
        bool conflict =
            member->attr.config1 && added->attr.config1 && member->attr.config1 != added->attr.config1;
        if (!on_same_box(member, added) || conflict || ++members == COUNTERS)
            return false;
    }
    return true;
}

int gate_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    const char *refusal = getenv("STANDIN_ERRNO");
    if (refusal)
        return -(int)strtol(refusal, NULL, 10);
    if (attr->type < PERF_TYPE_MAX)
        return -ENOENT;
    struct counter counter = {.attr = *attr, .cpu = cpu, .open = true, .enabled = !attr->disabled};
    counter.leader = group_fd < 0 ? counters.count : (size_t)group_fd - FIRST_FD;
    if (pid != -1 || cpu < 0 || attr->sample_period || attr->exclude_user || attr->exclude_kernel ||
        attr->exclude_hv || attr->exclude_idle || attr->exclude_guest || attr->exclude_host ||
        !fits_group(&counter))
        return -EINVAL;
    VEC_EACH (rate, &rates)
        if (rate->type == attr->type && rate->cpu == cpu && rate->config == attr->config &&
            rate->config1 == attr->config1 && !vec_push(&counter.rates, rate))
            return -ENOMEM;
    return vec_push(&counters, counter) ? FIRST_FD + (int)counters.count - 1 : -ENOMEM;
}

int gate_ioctl(int fd, unsigned long request, unsigned long argument)
{
    (void)argument;
    struct counter *counter = counter_of(fd);
    if (!counter || (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE))
        return -EINVAL;
    counter->enabled = request == PERF_EVENT_IOC_ENABLE;
    return 0;
}

static uint64_t turns_on_box(const struct counter *counter)
{
    uint64_t events = 0;
    VEC_EACH (other, &counters)
        events += on_same_box(other, counter);
    return (events + COUNTERS - 1) / COUNTERS;
}

static void let_a_second_pass(struct counter *counter, uint64_t turns)
{
    VEC_EACH (rate, &counter->rates)
        if ((*rate)->core < 0 || (*rate)->core == pinned_to)
            counter->value += (*rate)->count / turns;
    counter->enabled_time += SECOND;
    counter->running_time += SECOND / turns;
}

ssize_t gate_read(int fd, void *buffer, size_t size)
{
    struct counter *counter = counter_of(fd);
    if (!counter)
        return -EBADF;
    bool group = counter->attr.read_format & PERF_FORMAT_GROUP;
    uint64_t words[3 + COUNTERS], turns = MAX(turns_on_box(counter), 1);
    size_t count = 3;
    VEC_EACH (member, &counters) {
        if (group ? !member->open || member->leader != counter->leader : member != counter)
            continue;
        if (counters.items[counter->leader].enabled)
            let_a_second_pass(member, turns);
        if (group)
            words[count++] = member->value;
    }
    words[0] = group ? count - 3 : counter->value;
    words[1] = counter->enabled_time;
    words[2] = counter->running_time;
    if (size < count * sizeof *words)
        return -ENOSPC;
    memcpy(buffer, words, count * sizeof *words);
    return (ssize_t)(count * sizeof *words);
}

int gate_map(int fd, size_t size, off_t offset, void **mapping)
{
    (void)fd, (void)size, (void)offset, (void)mapping;
    return -ENODEV;
}

void gate_unmap(void *mapping, size_t size)
{
    (void)mapping, (void)size;
}

void gate_close(int fd)
{
    struct counter *counter = counter_of(fd);
    if (counter) {
        counter->open = false;
        vec_free(&counter->rates);
    }
}
