/* The inside of stallmap_top. Figures that were not measured are NAN. */
#ifndef TOP_TOP_H
#define TOP_TOP_H

#include "base/sheet.h"
#include "base/table.h"
#include "top/data_sampler.h"
#include "top/event_sampler.h"
#include "top/resctrl.h"

#include <math.h>
#include <stallmap/bandwidth.h>
#include <stallmap/top.h>

/* What was seen in one interval. */
struct seen_events {
    double events[TOP_EVENTS];
    /* A data sampler's samples: all, those whose two nodes are known, and those where they differ. */
    double samples, placed, remote;
};

struct activity_row {
    struct activity_key {
        pid_t pid, tid;
        int node; /* of the CPU */
    } key;
    struct seen_events seen;
};

/* A process or a thread. */
struct top_task {
    pid_t id;
    char name[64];
    uint64_t started, cpu_time; /* in ticks since boot; in nanoseconds */
    double cpu_percent;         /* of one CPU */
    unsigned scan;              /* the last that saw it */
};

struct top_process {
    struct top_task task;
    bool of_kernel;
    uint64_t faults, resident_bytes;
    uint64_t *resident_by_node; /* in the order of the topology; NULL if unknown */
    bool resident_stale;
    uint64_t resident_read_at, cpu_time_then;
    double resident_cost; /* the nanoseconds that reading it took */

    struct seen_events seen;
    bool counted; /* a sampler covered it in the last interval */
    bool refused;
    unsigned idle_intervals;
    struct event_sampler *event_sampler;
    struct data_sampler *data_sampler;
};

struct top_node {
    uint64_t busy_ticks, all_ticks;
    double cpu_percent; /* of all its CPUs */
    struct seen_events seen;
};

struct area {
    uint64_t start, end;
    const char *name;
};

typedef VEC(struct data_sample) data_sample_list;

/* The one process that is being looked into. */
struct focus {
    pid_t pid;            /* 0 for none */
    struct table threads; /* struct top_task */
    uint64_t threads_scanned_at;
    data_sample_list samples, new_samples;
    struct stallmap_error refusal;

    VEC(struct area) areas;
    char *maps; /* the text that `areas` points into */
    unsigned maps_interval;

    /* Samples of one event with their stacks, while its call chains are shown. */
    struct event_sampler *chain_sampler;
    enum stallmap_top_event chain_event;
    data_sample_list event_samples, new_event_samples;
    struct stallmap_error chain_refusal;

    struct resctrl resctrl;
    pid_t monitored; /* the thread, or minus the process, that `resctrl` was tried for; else 0 */
    struct stallmap_error resctrl_refusal;
};

enum counting { COUNTING_NONE, COUNTING_THREADS, COUNTING_CPUS };

struct stallmap_top {
    struct stallmap_top_options options;
    char *events;
    struct stallmap_events *names;
    struct topology topology;
    struct top_node *nodes; /* in the order of the topology */
    double hertz;
    bool has_clusters; /* Intel's sub-NUMA clustering is on, and RMA may miss it */

    struct table processes; /* struct top_process */
    unsigned scans, intervals;
    uint64_t scanned_at, interval_began;
    double seconds; /* of the last interval */
    int64_t migrations;
    double resident_allowance; /* nanoseconds that may be spent on walking page tables */

    enum counting counting;
    bool has_event[TOP_EVENTS];
    bool user_only;                /* the events leave out kernel mode */
    char caveats[TOP_EVENTS][160]; /* how an event differs from its name */
    struct event_sampler *cpu_sampler;
    id_list attached;                        /* the processes that have a sampler of either kind */
    struct table activities, new_activities; /* struct activity_row */
    uint64_t lost, new_lost;
    bool multiplexed, out_of_memory;
    struct stallmap_error missing_events,
        refusal; /* why events are missing; why a busy process is not measured */

    struct focus focus;
    struct stallmap_bandwidth *bandwidth;
    struct stallmap_error bandwidth_refusal;
    bool pending;       /* something began to be measured during this interval */
    struct sheet sheet; /* the rows of `page` */
    struct stallmap_top_page page;
};

/* lookup.c */
struct top_process *find_process(const struct stallmap_top *top, pid_t pid);
/* SIZE_MAX if there is no such node. */
size_t node_index(const struct stallmap_top *top, int node);
/* NULL if the process has ended or cannot be sampled. */
struct data_sampler *focus_sampler(const struct stallmap_top *top);
/* Keeps a sample, up to a limit past which it counts as lost. */
void focus_keep(struct stallmap_top *top, data_sample_list *samples, const struct data_sample *sample);
double count_addressed(const struct stallmap_top *top, pid_t tid);

/* page.c: lays out the sheet as the view asks. */
int finish_page(struct stallmap_top *top, const struct stallmap_top_view *view, struct stallmap_error *error);

/* scan.c */
int scan_processes(struct stallmap_top *top, struct stallmap_error *error);
int scan_threads(struct stallmap_top *top, double seconds, struct stallmap_error *error);
void scan_nodes(struct stallmap_top *top);

/* resident.c */
int update_residents(struct stallmap_top *top, struct stallmap_error *error);

/* measure.c */
struct event_sampler_request event_sampler_request_for(const struct stallmap_top *top);
void measure_start(struct stallmap_top *top);
int measure_drain(struct stallmap_top *top, struct stallmap_error *error);
/* Makes the interval's samples the shown ones. */
void measure_end_interval(struct stallmap_top *top);
/* Moves both kinds of sampler to the processes that are busy now. */
int measure_choose(struct stallmap_top *top, struct stallmap_error *error);
void sample_data(struct stallmap_top *top, struct top_process *process, struct stallmap_error *refusal);
/* False if the record is no sample. Losses are counted. */
struct perf_record;
bool measure_parse_sample(struct stallmap_top *top, const struct event_sample *record,
                          struct perf_record *parsed);
void measure_release(struct top_process *process);
bool reads_are_counted(const struct stallmap_top *top);
void activity_add(struct seen_events *sum, const struct seen_events *more);
/* By the counters if they are there, else by the samples. */
double activity_remote_share(const struct stallmap_top *top, const struct seen_events *seen, bool counted);
double activity_event(const struct stallmap_top *top, const struct seen_events *seen, bool counted,
                      enum stallmap_top_event event);

/* focus.c */
int focus_follow_view(struct stallmap_top *top, const struct stallmap_top_view *view,
                      struct stallmap_error *error);
void focus_drain(struct stallmap_top *top);
int focus_end_interval(struct stallmap_top *top, struct stallmap_error *error);
void focus_free(struct focus *focus);

/* Each fills the sheet, and sets its title. */
typedef void window_filler(struct stallmap_top *top, const struct stallmap_top_view *view);
window_filler fill_processes, fill_task, fill_threads, fill_resctrl; /* task_windows.c */
window_filler fill_nodes, fill_node;                                 /* node_windows.c */
window_filler fill_data;                                             /* data_window.c */
window_filler fill_areas, fill_area, fill_homes;                     /* memory_windows.c */
window_filler fill_chains;                                           /* chain_window.c */

/* task_windows.c */
enum activity_columns {
    SHOW_PER_INSTRUCTION = 1 << 0,
    SHOW_COUNTS = 1 << 1,
    SHOW_RATIO = 1 << 2,
    SHOW_CPI = 1 << 3
};
void add_activity_columns(struct stallmap_top *top, unsigned which);
void add_activity_cells(struct stallmap_top *top, unsigned which, const struct seen_events *seen,
                        bool counted);
/* Such as `process 812 "server"`. */
const char *task_title(struct stallmap_top *top, const struct stallmap_top_view *view);

/* notes.c: where the figures come from, and what is missing. */
void add_source_notes(struct stallmap_top *top);
void add_sample_notes(struct stallmap_top *top);

/* areas.c. The map is read once an interval, or with `keep_map` not again. */
void read_areas(struct stallmap_top *top, bool keep_map);
const struct area *area_at(const struct focus *focus, uint64_t address);
/* The view's area; NULL, with a note, if it is gone. */
const struct area *focus_area(struct stallmap_top *top, const struct stallmap_top_view *view);

/* memory_windows.c */
struct access_sum {
    double samples, placed, remote, latency, timed;
};
void access_sum_add(struct access_sum *sum, const struct data_sample *sample);
/* In nanoseconds. */
double latency_nanoseconds(const struct stallmap_top *top, const struct access_sum *sum);
void add_access_columns(struct stallmap_top *top, const char *share_heading);
void add_access_cells(struct stallmap_top *top, struct access_sum sum, double total);

/* Whether the nodes of both the CPU and the page are known. */
static inline bool is_placed(const struct data_sample *sample)
{
    return sample->from >= 0 && sample->home >= 0;
}

static inline bool is_remote(const struct data_sample *sample)
{
    return is_placed(sample) && sample->from != sample->home;
}

/* A `tid` of 0 stands for all threads. */
static inline bool is_of_thread(const struct data_sample *sample, pid_t tid)
{
    return !tid || sample->tid == tid;
}

/* data_window.c */
struct data_row {
    struct data_key {
        uint32_t object, variable;
        const struct area *area; /* only for memory that nothing else tells apart */
    } key;
    struct access_sum sum;
    uint32_t hottest_code, hottest_samples;
};
/* The focus's named data, or that of one thread. `total` counts samples without data too. */
bool sum_data(struct stallmap_top *top, pid_t tid, struct table *rows, double *total);

#endif
