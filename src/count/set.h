/* A list of events opened on threads or CPUs: what counters, regions, stat and top have in common. */
#ifndef COUNT_SET_H
#define COUNT_SET_H

#include "events/events.h"

#include <stallmap/counters.h>

#define NO_EVENT SIZE_MAX

/* Which events that the list leaves ungrouped share a kernel group, so that one call reads them. */
enum packing { PACK_NONE, PACK_SOFTWARE, PACK_ALL };

struct set_options {
    const id_list *threads;  /* NULL counts whole CPUs; 0 is the calling thread */
    const id_list *cpus;     /* NULL follows the threads everywhere */
    const uint64_t *periods; /* for each event, or NULL. One with a period is in no group */
    enum packing packing;
    bool signals; /* the end of each period sends one */
    bool inherit;
    bool report_exits; /* an inheriting thread's counts are written to the counter's ring as it exits */
    bool start_on_exec;
    bool user_reads;
    bool dry_run; /* opens nothing: each descriptor is -1 */
};

/* A part of an event, with its place among the kernel groups. */
struct member {
    size_t event; /* NO_EVENT for a leader that only the hardware wants */
    struct event_part part;
    size_t group, rank;
    bool weak;           /* it may be opened alone */
    bool by_system_call; /* its register does not hold its count */
    double weight;       /* on a hybrid CPU, one over the number of its event's parts on the same core type */
};

/* One descriptor. A kernel group's counters lie side by side, the leader first. */
struct counter {
    int fd, cpu;
    pid_t thread; /* -1 for a whole CPU */
    const struct member *member;
    size_t group_size;  /* 0 unless it leads */
    bool reads_group;   /* reading it gives the values of its whole group */
    bool may_multiplex; /* its group needs hardware counters */
    bool divided;       /* its family has others */
    size_t family; /* the first of the counters among which CPUs or core types divide one thread's time */
    const volatile struct perf_event_mmap_page *page;
};

struct event_state {
    enum stallmap_count_status absence; /* STALLMAP_COUNTED if it is open */
    int cause;
    char *why;
    bool user_only;
};

struct counter_reading {
    uint64_t value;
    uint64_t running, missed; /* nanoseconds with and without a counter while enabled */
};

struct counter_set {
    const struct stallmap_machine *machine;
    const event_list *events;
    struct event_state *states;
    VEC(struct member) members;
    VEC(struct counter) counters;
    /* One for each counter: the latest reading, the one that counts begin from, and their difference. */
    struct counter_reading *now, *before, *spans;
    uint64_t *buffer; /* for reading a group */
    struct coverage *coverage;
    uint64_t reader; /* the this_thread() that may use the pages, or 0 */
    pid_t process;
    bool waits_for_exec;
    bool split; /* a weak member had to be opened alone */
};

/* Opens everything stopped. An event that cannot be had is marked in `states` and is no failure; threads that
 * have ended are left out. `events` must outlive the set, which is to be freed even after a failure. */
int set_open(struct counter_set *set, const struct stallmap_machine *machine, const event_list *events,
             const struct set_options *options, struct stallmap_error *error);
/* Gives back the descriptors. Earlier readings can still be tallied. */
void set_close(struct counter_set *set);
void set_free(struct counter_set *set);

/* These fail with the reason if an event is not open. */
int set_require(const struct counter_set *set, size_t event, struct stallmap_error *error);
int set_require_all(const struct counter_set *set, struct stallmap_error *error);
/* Starts or stops all but the counters that have a period or that wait for exec. */
int set_switch(const struct counter_set *set, bool on, struct stallmap_error *error);
void set_describe(const struct counter_set *set, size_t event, struct stallmap_counter_info *info);

/* Writes a line, as text, JSON or CSV, for each descriptor of a set and each event that the machine lacks. */
int set_write_plan(const struct counter_set *set, enum stallmap_format format, FILE *out,
                   struct stallmap_error *error);

/* Fills `members`, in the order of opening. */
int set_plan(struct counter_set *set, const struct set_options *options, struct stallmap_error *error);
bool part_needs_hardware(const struct event_part *part);

/* Never 0, and never the same for two threads, nor for a forked child and its parent. No system call. */
uint64_t this_thread(void);

#endif
