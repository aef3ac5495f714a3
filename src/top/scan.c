/* Reads the processes, threads and nodes from /proc. A task that vanishes on the way is routine. */
#include "base/error.h"
#include "count/tasks.h"
#include "top/top.h"

enum { KERNEL_THREAD_FLAG = 0x00200000, SCANS_BETWEEN_READS = 16 };

/* Numbered as in proc(5). */
enum stat_field {
    FIELD_STATE = 3,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_USER_TICKS = 14,
    FIELD_SYSTEM_TICKS = 15,
    FIELD_THREADS = 20,
    FIELD_STARTED = 22,
    FIELD_RESIDENT_PAGES = 24,
    FIELDS,
};

struct stat_line {
    char name[64];
    bool zombie;
    uint64_t fields[FIELDS];
};

static bool read_stat_line(int opened, struct stat_line *line)
{
    AUTO_CLOSE int fd = opened;
    char text[1024];
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[MAX(length, 0)] = '\0';
    /* The name can hold anything, so it ends at the last bracket. */
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < 3)
        return false;
    snprintf(line->name, sizeof line->name, "%.*s", (int)(at - name - 1), name + 1);
    line->zombie = at[2] == 'Z' || at[2] == 'X';
    at += 3;
    for (int field = FIELD_STATE + 1; field < FIELDS; field++)
        line->fields[field] = strtoull(at, &at, 10);
    return true;
}

static uint64_t cpu_time_of(const struct stat_line *line)
{
    return (line->fields[FIELD_USER_TICKS] + line->fields[FIELD_SYSTEM_TICKS]) *
           (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* A task that is new since the last scan has spent all its time since then. */
static void advance_task(struct top_task *task, uint64_t cpu_time, double seconds, unsigned scan)
{
    task->cpu_percent = (double)(cpu_time - MIN(cpu_time, task->cpu_time)) / 1e7 / seconds;
    task->cpu_time = cpu_time;
    task->scan = scan;
}

static void forget_process(struct stallmap_top *top, struct top_process *process)
{
    pid_t pid = process->task.id;
    measure_release(process);
    free(process->resident_by_node);
    table_remove(&top->processes, &pid);
}

/* In nanoseconds, and some ten times cheaper than reading a file. UINT64_MAX if the process is gone. */
static uint64_t read_cpu_clock(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return UINT64_MAX;
    return timespec_nanoseconds(time);
}

static void take_stat_line(struct top_process *process, const struct stat_line *line)
{
    uint64_t faults = line->fields[FIELD_MINOR_FAULTS] + line->fields[FIELD_MAJOR_FAULTS];
    uint64_t resident = line->fields[FIELD_RESIDENT_PAGES] * (uint64_t)getpagesize();
    memcpy(process->task.name, line->name, sizeof line->name);
    process->task.started = line->fields[FIELD_STARTED];
    process->of_kernel = line->fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG;
    process->resident_stale |= faults != process->faults || resident != process->resident_bytes;
    process->faults = faults;
    process->resident_bytes = resident;
}

/* A process that has not run cannot have changed, but for pages that the kernel took from it. */
static bool scan_process(struct stallmap_top *top, pid_t pid, double seconds)
{
    bool live = machine_is_live(top->options.machine);
    struct top_process *process = find_process(top, pid);
    uint64_t cpu_time = live ? read_cpu_clock(pid) : UINT64_MAX;
    if (!process || cpu_time != process->task.cpu_time ||
        ((unsigned)pid + top->scans) % SCANS_BETWEEN_READS == 0) {
        struct stat_line line;
        if (!read_stat_line(machine_open_file(top->options.machine, "/proc/%d/stat", pid), &line) ||
            (line.zombie && line.fields[FIELD_THREADS] <= 1))
            return true;
        if (process && process->task.started != line.fields[FIELD_STARTED])
            forget_process(top, process);
        if (!(process = table_get(&top->processes, &pid, NULL)))
            return false;
        take_stat_line(process, &line);
        cpu_time = cpu_time == UINT64_MAX ? cpu_time_of(&line) : cpu_time;
    }
    advance_task(&process->task, cpu_time, live ? seconds : NAN, top->scans);
    return true;
}

int scan_processes(struct stallmap_top *top, struct stallmap_error *error)
{
    id_list pids = {0};
    int status = top->options.pid ? (vec_push(&pids, top->options.pid) ? 0 : -ENOMEM)
                                  : list_processes(top->options.machine, &pids);
    if (status == -ENOENT && !machine_is_live(top->options.machine))
        status = 0;
    uint64_t now = monotonic_now();
    double seconds = top->scans++ ? (double)(now - top->scanned_at) / 1e9 : NAN;
    top->scanned_at = now;
    for (size_t i = 0; !status && i < pids.count; i++)
        status = scan_process(top, pids.items[i], seconds) ? 0 : -ENOMEM;
    vec_free(&pids);
    struct top_process *all = top->processes.rows;
    for (size_t i = top->processes.count; !status && i-- > 0;)
        if (all[i].task.scan != top->scans)
            forget_process(top, &all[i]);
    return status ? fail_errno(error, -status, "cannot list the processes in /proc") : 0;
}

int scan_threads(struct stallmap_top *top, double seconds, struct stallmap_error *error)
{
    struct table before = top->focus.threads, *threads = &top->focus.threads;
    id_list tids = {0};
    bool fits = list_threads(top->options.machine, top->focus.pid, &tids) != -ENOMEM;
    *threads = TABLE_OF(struct top_task, id);
    for (size_t i = 0; fits && i < tids.count; i++) {
        struct stat_line line;
        int fd =
            machine_open_file(top->options.machine, "/proc/%d/task/%d/stat", top->focus.pid, tids.items[i]);
        if (!read_stat_line(fd, &line) || line.zombie)
            continue;
        const struct top_task *known = table_find(&before, &tids.items[i]);
        struct top_task *thread = table_get(threads, &tids.items[i], NULL);
        if (!(fits = thread))
            break;
        thread->cpu_time = known ? known->cpu_time : 0;
        memcpy(thread->name, line.name, sizeof line.name);
        advance_task(thread, cpu_time_of(&line), machine_is_live(top->options.machine) ? seconds : NAN,
                     top->scans);
    }
    vec_free(&tids);
    table_free(&before);
    return fits ? 0 : fail_memory(error);
}

/* A line such as "cpu3 user nice system idle iowait irq softirq steal". */
static void add_cpu_line(const struct stallmap_top *top, char *line, struct top_node *sums)
{
    const struct topology_cpu *cpu =
        topology_cpu(&top->topology, (int)strtol(line + strlen("cpu"), &line, 10));
    size_t node = cpu ? node_index(top, cpu->node) : SIZE_MAX;
    for (int field = 0; node != SIZE_MAX && field < 8; field++) {
        uint64_t ticks = strtoull(line, &line, 10);
        sums[node].all_ticks += ticks;
        sums[node].busy_ticks += field == 3 || field == 4 || field == 7 ? 0 : ticks;
    }
}

void scan_nodes(struct stallmap_top *top)
{
    AUTO_FREE char *text = machine_read(top->options.machine, "/proc/stat");
    AUTO_FREE struct top_node *sums = calloc(top->topology.nodes.count, sizeof *sums);
    for (char *rest = text, *line; sums && (line = strsep(&rest, "\n")) && starts_with(line, "cpu");)
        if (!starts_with(line, "cpu "))
            add_cpu_line(top, line, sums);
    for (size_t i = 0; i < top->topology.nodes.count; i++) {
        struct top_node *node = &top->nodes[i], now = sums ? sums[i] : *node;
        bool advanced =
            node->all_ticks && now.all_ticks > node->all_ticks && now.busy_ticks >= node->busy_ticks;
        now.cpu_percent = advanced ? 100 * (double)(now.busy_ticks - node->busy_ticks) /
                                         (double)(now.all_ticks - node->all_ticks)
                                   : NAN;
        *node = now;
    }
}
