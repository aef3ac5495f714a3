/* Tells apart the threads of a command. The kernel adds a descendant's counts to the first thread's, but can
 * also report each share as that descendant exits. */
#ifndef COUNT_EXITS_H
#define COUNT_EXITS_H

#include "base/table.h"
#include "count/set.h"
#include "machine/ring.h"

struct exit_count {
    pid_t thread;
    size_t counter;
    uint64_t value;
};

struct exit_channel {
    struct ring ring;
    size_t counter; /* not for a ring of forks and names */
};

/* A thread is born with its parent's name, or takes a new one. */
struct comm_change {
    uint64_t time;
    pid_t thread, parent;
    char name[16];
};

/* A zeroed one is closed. */
struct exits {
    VEC(struct exit_count) counts; /* those above 0 */
    VEC(struct exit_channel) channels;
    id_list own_fds;
    VEC(struct comm_change) comm_changes;
    struct table threads;
    pid_t first_thread;
    bool incomplete; /* a descendant still runs, or its report was lost */
};

/* `set` was opened with report_exits on `thread` and each of `cpus`, since only such inherited events can
 * have rings. To be closed even after a failure. */
int exits_open(struct exits *exits, const struct counter_set *set, pid_t thread, const id_list *cpus,
               struct stallmap_error *error);
void exits_close(struct exits *exits);

void exits_drain(struct exits *exits);
/* Drains for the last time, and settles the names and `incomplete`. */
void exits_finish(struct exits *exits);
/* NULL if it is not known. */
const char *exits_thread_name(const struct exits *exits, pid_t thread);

#endif
