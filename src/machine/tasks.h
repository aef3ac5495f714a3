/* The processes and threads of a machine, as /proc shows them. */
#ifndef MACHINE_TASKS_H
#define MACHINE_TASKS_H

#include "machine/files.h"

/* From /proc/PID/stat. Times are in nanoseconds. */
struct task_stat {
    pid_t id, parent;
    char name[64];
    bool zombie, of_kernel;
    uint64_t threads, resident_bytes;
    uint64_t started; /* in ticks since boot */
    struct task_usage {
        uint64_t user_time, system_time, page_faults;
    } own, children; /* those that it has waited for */
};

typedef VEC(struct task_stat) task_list;

/* These give false, with errno set, if it cannot be read. */
bool process_stat(const struct stallmap_machine *machine, pid_t process, struct task_stat *task);
bool thread_stat(const struct stallmap_machine *machine, pid_t process, pid_t thread, struct task_stat *task);
/* A process lives while any of its threads does. One that cannot be read, but is there, counts as alive. */
bool task_is_alive(const struct stallmap_machine *machine, pid_t id, bool whole_process);

/* These append, and return 0 or a negative errno value. */
int list_processes(const struct stallmap_machine *machine, id_list *processes);
int list_threads(const struct stallmap_machine *machine, pid_t process, id_list *threads);
/* `pid` and then its descendants, leaving out the caller's own branch; nothing if `pid` is gone. */
int list_process_tree(pid_t pid, task_list *tree);
/* The ids of a list such as "812,813"; -EINVAL if it is malformed. */
int task_ids_parse(const char *text, id_list *ids);

/* Copies memory out of a running process, up to the first page that cannot be read. Returns the bytes copied.
 */
size_t task_read_memory(pid_t pid, uint64_t address, void *bytes, size_t size);

/* Keeps the calling thread on one CPU. */
bool pin_to_cpu(int cpu);

#endif
