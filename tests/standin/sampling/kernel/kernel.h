/* What the stand-in's parts share. One lock guards all of it. */
#ifndef STANDIN_SAMPLING_KERNEL_H
#define STANDIN_SAMPLING_KERNEL_H

#include "base/util.h"
#include "base/vec.h"
#include "machine/gate.h"
#include "machine/ring.h"
#include "standin/sampling/standin.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#define BIT(n) (UINT64_C(1) << (n))
#define VERSION(major, minor) ((major)*100 + (minor))

enum { TYPE_IBS_FETCH = 10, TYPE_IBS_OP = 11, TYPE_SPE = 12, MOST_SAMPLE_RATE = 50000 };

struct core_type {
    const char *pmu;
    uint32_t type;
    int first_cpu, last_cpu, most_precise;
    unsigned loads, stores;
    bool needs_leader;
};

struct model {
    const char *name, *vendor;
    unsigned family, model;
    uint32_t ibs_capabilities;
    struct core_type cores[2];
    uint32_t midr;
};

struct event {
    struct perf_event_attr attr;
    int fd, cpu;
    pid_t pid;
    uint64_t id, lost;
    bool enabled;
    struct event *leader, *output;
    uint64_t period, counted, counted_since_tick, adjusted; /* see periods.c */
    /* For an event that owns a ring. */
    struct perf_event_mmap_page *control;
    size_t ring_size;
    uint64_t lost_unrecorded, samples_written;
    struct ring real_ring; /* in a live run */
    /* For SPE: the open chunk ends at `aux_written`. */
    uint8_t *aux;
    uint64_t aux_written;
    uint32_t running_pid, running_tid;
    uint64_t ran_until;
    bool has_started;
};

struct task {
    uint32_t tid, parent;
};

extern struct kernel {
    pthread_mutex_t lock;
    const struct model *model;
    int version, paranoid, cpus;
    bool live;
    size_t lockable, locked;
    uint64_t last_id, acts;
    VEC(struct event *) events;
    VEC(struct task) tasks;
} kernel;

static inline bool is_of_type(const struct core_type *core, int cpu)
{
    return !kernel.model->cores[1].pmu || (cpu >= core->first_cpu && cpu <= core->last_cpu);
}

/* refusals.c: 0 or what perf_event_open would fail with. */
int judge_event(const struct perf_event_attr *attr, pid_t pid, int cpu, const struct event *leader);
const struct core_type *core_type_of(uint32_t type);

/* tasks.c */
bool follows(const struct event *event, uint32_t tid);
void perform(const struct act *act);

/* live.c */
bool is_left_to_the_real_kernel(const struct perf_event_attr *attr);
int open_real_event(const struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd);
void catch_up(void);

/* periods.c: the period that ends at this act, or 0. The event counts `one_in` of the operations. */
uint64_t count_down(struct event *event, const struct act *act, unsigned one_in);

/* records.c */
struct record {
    _Alignas(8) uint8_t bytes[4352];
    size_t size;
};
struct record record_start(uint32_t type, unsigned misc);
void put_bytes(struct record *record, const void *bytes, size_t size);
void put_number(struct record *record, uint64_t value, size_t size);
/* Adds the sample_id fields and writes it. */
void write_happening(struct event *event, struct record *record, const struct act *act);
struct sample_values {
    uint64_t period, address, weight, data_source;
    struct record raw;
};
void write_sample(struct event *event, const struct act *act, const struct sample_values *values);
bool append_if_room(struct event *owner, const struct perf_event_header *header);
void wake_reader(const struct event *event);

/* hardware.c and spe.c */
static inline bool in_kernel_mode(const struct act *act)
{
    return act->ip >> 63;
}
void sample_operation(struct event *event, const struct act *act);
void spe_publish_clock(struct perf_event_mmap_page *control);
void spe_sample(struct event *event, const struct act *act);
/* Another thread gets the CPU. `watched` says whether the event follows that one too. */
void spe_switch(struct event *event, const struct act *next, bool watched);
/* A `time` of 0 is now. */
void spe_close_chunk(struct event *event, uint64_t flags, uint64_t time);
void spe_end_thread(struct event *event, uint32_t tid, uint64_t time);

#endif
