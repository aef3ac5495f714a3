#include "machine/tasks.h"

#include "base/error.h"

#include <limits.h>
#include <sched.h>
#include <sys/uio.h>

enum { KERNEL_THREAD_FLAG = 0x00200000 };

/* Numbered as in proc(5). */
enum stat_field {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS,
    FIELD_CHILD_MINOR_FAULTS,
    FIELD_MAJOR_FAULTS,
    FIELD_CHILD_MAJOR_FAULTS,
    FIELD_USER_TICKS,
    FIELD_SYSTEM_TICKS,
    FIELD_CHILD_USER_TICKS,
    FIELD_CHILD_SYSTEM_TICKS,
    FIELD_THREADS = 20,
    FIELD_STARTED = 22,
    FIELD_RESIDENT_PAGES = 24,
    FIELDS,
};

static bool read_stat(int opened, pid_t id, struct task_stat *task)
{
    AUTO_CLOSE int fd = opened;
    char text[1024];
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[MAX(length, 0)] = '\0';
    /* The name can hold anything, so it ends at the last bracket. */
    char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") S")) {
        errno = fd < 0 ? -fd : ESRCH;
        return false;
    }
    uint64_t field[FIELDS], tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    char state = name_end[2], *at = name_end + strlen(") S");
    for (int i = FIELD_PARENT; i < FIELDS; i++)
        field[i] = strtoull(at, &at, 10);
    *task = (struct task_stat){
        .id = id,
        .parent = (pid_t)field[FIELD_PARENT],
        .zombie = state == 'Z' || state == 'X',
        .of_kernel = field[FIELD_FLAGS] & KERNEL_THREAD_FLAG,
        .threads = field[FIELD_THREADS],
        .resident_bytes = field[FIELD_RESIDENT_PAGES] * (uint64_t)getpagesize(),
        .started = field[FIELD_STARTED],
        .own = {field[FIELD_USER_TICKS] * tick, field[FIELD_SYSTEM_TICKS] * tick,
                field[FIELD_MINOR_FAULTS] + field[FIELD_MAJOR_FAULTS]},
        .children = {field[FIELD_CHILD_USER_TICKS] * tick, field[FIELD_CHILD_SYSTEM_TICKS] * tick,
                     field[FIELD_CHILD_MINOR_FAULTS] + field[FIELD_CHILD_MAJOR_FAULTS]},
    };
    snprintf(task->name, sizeof task->name, "%.*s", (int)(name_end - name - 1), name + 1);
    return true;
}

bool process_stat(const struct stallmap_machine *machine, pid_t process, struct task_stat *task)
{
    return read_stat(machine_open_file(machine, "/proc/%d/stat", process), process, task);
}

bool thread_stat(const struct stallmap_machine *machine, pid_t process, pid_t thread, struct task_stat *task)
{
    return read_stat(machine_open_file(machine, "/proc/%d/task/%d/stat", process, thread), thread, task);
}

bool task_is_alive(const struct stallmap_machine *machine, pid_t id, bool whole_process)
{
    struct task_stat task;
    /* A thread's own file spares the kernel a sum over all the threads. */
    if (!thread_stat(machine, id, id, &task))
        return errno != ENOENT && errno != ESRCH;
    return !task.zombie || (whole_process && task.threads > 1);
}

int task_ids_parse(const char *text, id_list *ids)
{
    for (char *end;; text = end + 1) {
        long id = strtol(text, &end, 10);
        if (id <= 0 || id > INT_MAX || (*end && !strchr(", \n", *end)))
            return -EINVAL;
        if (!vec_push(ids, (int)id))
            return -ENOMEM;
        if (!*end)
            return 0;
    }
}

int list_processes(const struct stallmap_machine *machine, id_list *processes)
{
    return machine_list_ids(machine, processes, "", "/proc");
}

int list_threads(const struct stallmap_machine *machine, pid_t process, id_list *threads)
{
    return machine_list_ids(machine, threads, "", "/proc/%d/task", process);
}

/* /proc/PID/task/TID/children would be quicker, but many kernels are built without it. */
static int list_others(pid_t pid, task_list *others)
{
    AUTO_VEC id_list ids = {0};
    TRY(list_processes(NULL, &ids));
    VEC_EACH (id, &ids) {
        struct task_stat other;
        if (*id != pid && *id != getpid() && process_stat(NULL, *id, &other) && !vec_push(others, other))
            return -ENOMEM;
    }
    return 0;
}

int list_process_tree(pid_t pid, task_list *tree)
{
    struct task_stat first;
    if (!process_stat(NULL, pid, &first))
        return errno == EMFILE ? -EMFILE : 0;
    AUTO_VEC task_list others = {0};
    size_t next = tree->count;
    TRY(vec_push(tree, first) ? list_others(pid, &others) : -ENOMEM);
    for (; next < tree->count; next++) {
        for (size_t i = others.count; i-- > 0;) {
            if (others.items[i].parent != tree->items[next].id)
                continue;
            if (!vec_push(tree, others.items[i]))
                return -ENOMEM;
            others.items[i] = others.items[--others.count];
        }
    }
    return 0;
}

size_t task_read_memory(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size}, theirs = {(void *)address, size};
    ssize_t length = process_vm_readv(pid, &ours, 1, &theirs, 1, 0);
    return (size_t)MAX(length, 0);
}

bool pin_to_cpu(int cpu)
{
    size_t count = (size_t)cpu + 1, size = CPU_ALLOC_SIZE(count);
    AUTO_FREE cpu_set_t *set = calloc(1, size);
    if (set)
        CPU_SET_S((size_t)cpu, size, set);
    return set && sched_setaffinity(0, size, set) == 0;
}
