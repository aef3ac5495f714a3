/* Reads the processes, threads and nodes from /proc. A task that vanishes on the way is routine. */
#include "base/error.h"
#include "machine/tasks.h"
#include "top/top.h"

enum { SCANS_BETWEEN_READS = 16 };

static uint64_t cpu_time_of(const struct task_stat *task)
{
    return task->own.user_time + task->own.system_time;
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

static void update_process(struct top_process *process, const struct task_stat *now)
{
    memcpy(process->task.name, now->name, sizeof now->name);
    process->task.started = now->started;
    process->of_kernel = now->of_kernel;
    process->resident_stale |=
        now->own.page_faults != process->faults || now->resident_bytes != process->resident_bytes;
    process->faults = now->own.page_faults;
    process->resident_bytes = now->resident_bytes;
}

/* A process that has not run cannot have changed, but for pages that the kernel took from it. */
static bool scan_process(struct stallmap_top *top, pid_t pid, double seconds)
{
    bool live = machine_is_live(top->options.machine);
    struct top_process *process = find_process(top, pid);
    uint64_t cpu_time = live ? read_cpu_clock(pid) : UINT64_MAX;
    if (!process || cpu_time != process->task.cpu_time ||
        ((unsigned)pid + top->scans) % SCANS_BETWEEN_READS == 0) {
        struct task_stat now;
        if (!process_stat(top->options.machine, pid, &now) || (now.zombie && now.threads <= 1))
            return true;
        if (process && process->task.started != now.started)
            forget_process(top, process);
        if (!(process = table_get(&top->processes, &pid, NULL)))
            return false;
        update_process(process, &now);
        cpu_time = cpu_time == UINT64_MAX ? cpu_time_of(&now) : cpu_time;
    }
    advance_task(&process->task, cpu_time, live ? seconds : NAN, top->scans);
    return true;
}

int scan_processes(struct stallmap_top *top, struct stallmap_error *error)
{
    AUTO_VEC id_list pids = {0};
    int status = top->options.pid ? (vec_push(&pids, top->options.pid) ? 0 : -ENOMEM)
                                  : list_processes(top->options.machine, &pids);
    if (status && (status != -ENOENT || machine_is_live(top->options.machine)))
        return fail_errno(error, -status, "cannot list the processes in /proc");
    uint64_t now = monotonic_now();
    double seconds = top->scans++ ? (double)(now - top->scanned_at) / 1e9 : NAN;
    top->scanned_at = now;
    VEC_EACH (pid, &pids)
        if (!scan_process(top, *pid, seconds))
            return fail_memory(error);
    struct top_process *all = top->processes.rows;
    for (size_t i = top->processes.count; i-- > 0;)
        if (all[i].task.scan != top->scans)
            forget_process(top, &all[i]);
    return 0;
}

int scan_threads(struct stallmap_top *top, double seconds, struct stallmap_error *error)
{
    const struct stallmap_machine *machine = top->options.machine;
    AUTO_TABLE struct table before = top->focus.threads;
    AUTO_VEC id_list tids = {0};
    top->focus.threads = TABLE_OF(struct top_task, id);
    if (list_threads(machine, top->focus.pid, &tids) == -ENOMEM)
        return fail_memory(error);
    VEC_EACH (tid, &tids) {
        struct task_stat now;
        if (!thread_stat(machine, top->focus.pid, *tid, &now) || now.zombie)
            continue;
        const struct top_task *known = table_find(&before, tid);
        struct top_task *thread = table_get(&top->focus.threads, tid, NULL);
        if (!thread)
            return fail_memory(error);
        thread->cpu_time = known ? known->cpu_time : 0;
        memcpy(thread->name, now.name, sizeof now.name);
        advance_task(thread, cpu_time_of(&now), machine_is_live(machine) ? seconds : NAN, top->scans);
    }
    return 0;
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
