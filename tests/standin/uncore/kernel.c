/* A kernel with uncore counters, for the machine in the folder $STANDIN_ROOT. Its file `counts` has lines of
 *
 *     PMU-TYPE  CPU  CONFIG  CONFIG1  CORE  COUNT
 *
 * Reading or stopping a counter lets one second pass for it. In that second it gains every COUNT whose line
 * matches, where CORE is -1 or the CPU that the program last pinned itself to. A box has four counters, which
 * its groups share in turns. $STANDIN_ERRNO makes every open fail.
 *
 * For an event of the core's own PMU, CORE is the thread that causes it, whose process has that number
 * rounded down to ten. Its samples arrive just before each refresh of `top`. Half of them are in kernel
 * mode. Two events with one code take turns. */
#include "base/util.h"
#include "base/vec.h"
#include "machine/gate.h"

#include <errno.h>
#include <sched.h>
#include <stallmap/top.h>
#include <sys/mman.h>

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
    struct perf_event_mmap_page *ring;
    size_t ring_size;
};

static VEC(struct rate) rates;
static VEC(struct counter) counters;
static int pinned_to = -1;

int __real_stallmap_machine_open(const char *sysroot, struct stallmap_machine **machine,
                                 struct stallmap_error *error);

static void read_rates(const char *root)
{
    char line[4096];
    snprintf(line, sizeof line, "%s/counts", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *at = line;
        struct rate rate = {.type = (unsigned)strtoul(at, &at, 10)};
        rate.cpu = (int)strtol(at, &at, 10);
        rate.config = strtoull(at, &at, 16);
        rate.config1 = strtoull(at, &at, 16);
        rate.core = (int)strtol(at, &at, 10);
        rate.count = strtoull(at, &at, 10);
        if (!vec_push(&rates, rate))
            abort();
    }
    if (file)
        fclose(file);
}

int __wrap_stallmap_machine_open(const char *sysroot, struct stallmap_machine **machine,
                                 struct stallmap_error *error)
{
    const char *root = getenv("STANDIN_ROOT");
    read_rates(root ? root : "");
    return __real_stallmap_machine_open(sysroot ? sysroot : root, machine, error);
}

bool __wrap_machine_is_live(const struct stallmap_machine *machine)
{
    (void)machine;
    return true;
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

static bool is_of_core(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW;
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
    if (attr->type < PERF_TYPE_MAX && !is_of_core(attr))
        return -ENOENT;
    struct counter counter = {.attr = *attr, .cpu = cpu, .open = true, .enabled = !attr->disabled};
    counter.leader = group_fd < 0 ? counters.count : (size_t)group_fd - FIRST_FD;
    bool filtered = attr->sample_period || attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                    attr->exclude_idle || attr->exclude_guest || attr->exclude_host;
    if (pid != -1 || cpu < 0 || (filtered && !is_of_core(attr)) || !fits_group(&counter))
        return -EINVAL;
    VEC_EACH (rate, &rates)
        if (rate->type == attr->type && rate->cpu == cpu && rate->config == attr->config &&
            rate->config1 == attr->config1 && !vec_push(&counter.rates, rate))
            return -ENOMEM;
    return vec_push(&counters, counter) ? FIRST_FD + (int)counters.count - 1 : -ENOMEM;
}

static uint64_t turns_on_box(const struct counter *counter)
{
    uint64_t events = 0;
    VEC_EACH (other, &counters)
        events += on_same_box(other, counter) &&
                  (!is_of_core(&counter->attr) || other->attr.config == counter->attr.config);
    return MAX(1, is_of_core(&counter->attr) ? events : (events + COUNTERS - 1) / COUNTERS);
}

static void let_a_second_pass(struct counter *counter, uint64_t turns)
{
    VEC_EACH (rate, &counter->rates)
        if ((*rate)->core < 0 || (*rate)->core == pinned_to)
            counter->value += (*rate)->count / turns;
    counter->enabled_time += SECOND;
    counter->running_time += SECOND / turns;
}

int gate_ioctl(int fd, unsigned long request, unsigned long argument)
{
    (void)argument;
    struct counter *counter = counter_of(fd);
    if (!counter || (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE))
        return -EINVAL;
    VEC_EACH (member, &counters)
        if (request == PERF_EVENT_IOC_DISABLE && counter->enabled && member->open &&
            &counters.items[member->leader] == counter)
            let_a_second_pass(member, turns_on_box(member));
    counter->enabled = request == PERF_EVENT_IOC_ENABLE;
    return 0;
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
    struct counter *counter = counter_of(fd);
    if (!counter || !is_of_core(&counter->attr) || offset)
        return -ENODEV;
    *mapping = counter->ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    counter->ring_size = size - (size_t)getpagesize();
    return 0;
}

void gate_unmap(void *mapping, size_t size)
{
    munmap(mapping, size);
}

static void write_sample(struct counter *counter, uint32_t tid)
{
    const uint32_t sample[] = {PERF_RECORD_SAMPLE, sizeof(uint32_t[6]) << 16 | PERF_RECORD_MISC_USER,
                               tid - tid % 10,     tid,
                               counter->cpu,       0};
    struct perf_event_mmap_page *ring = counter->ring;
    if (counter->attr.sample_type != (PERF_SAMPLE_TID | PERF_SAMPLE_CPU) ||
        ring->data_head - ring->data_tail + sizeof sample > counter->ring_size)
        abort();
    char *data = (char *)ring + getpagesize();
    for (size_t i = 0; i < COUNT_OF(sample); i++, ring->data_head += sizeof *sample)
        memcpy(data + ring->data_head % counter->ring_size, &sample[i], sizeof *sample);
}

int __real_stallmap_top_refresh(struct stallmap_top *top, struct stallmap_error *error);

int __wrap_stallmap_top_refresh(struct stallmap_top *top, struct stallmap_error *error)
{
    VEC_EACH (counter, &counters) {
        if (!counter->open || !counter->enabled || !counter->ring)
            continue;
        uint64_t period = counter->attr.sample_period * MAX(turns_on_box(counter), 1);
        VEC_EACH (rate, &counter->rates)
            for (uint64_t left = (*rate)->count / period >> counter->attr.exclude_kernel; left; left--)
                write_sample(counter, (uint32_t)(*rate)->core);
    }
    return __real_stallmap_top_refresh(top, error);
}

void gate_close(int fd)
{
    struct counter *counter = counter_of(fd);
    if (counter) {
        counter->open = false;
        vec_free(&counter->rates);
    }
}
