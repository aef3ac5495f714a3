/* Each process's resident memory by node.
 *
 * The kernel answers by walking the process's page tables, at some 15 ms a GiB. So an answer is kept until
 * the process faults or changes size, or pages migrate, and renewals get a small share of the time. */
#include "base/error.h"
#include "base/strings.h"
#include "top/top.h"

static const double SHARE_OF_TIME = 0.005;

/* A line holds "N0=12 N1=3", in pages, and then "kernelpagesize_kB=4". Paths have their spaces escaped. */
static void add_mapping(const struct stallmap_top *top, const char *line, uint64_t *by_node)
{
    uint64_t page = number_after(line, " kernelpagesize_kB=", 10) * 1024 ?: (uint64_t)getpagesize();
    for (const char *at = line; (at = strstr(at, " N")); at++) {
        char *end;
        size_t node = node_index(top, (int)strtol(at + 2, &end, 10));
        if (end > at + 2 && *end == '=' && node != SIZE_MAX)
            by_node[node] += strtoull(end + 1, NULL, 10) * page;
    }
}

/* False when out of memory. */
static bool renew(const struct stallmap_top *top, struct top_process *process)
{
    size_t nodes = top->topology.nodes.count;
    uint64_t began = nodes > 1 ? thread_cpu_time() : 0;
    AUTO_FREE char *text =
        nodes > 1 ? machine_read(top->options.machine, "/proc/%d/numa_maps", process->task.id) : NULL;
    process->resident_cost = nodes > 1 ? (double)(thread_cpu_time() - began) : 0;
    process->cpu_time_then = process->task.cpu_time;
    free(process->resident_by_node);
    process->resident_by_node = text || nodes == 1 ? calloc(nodes, sizeof *process->resident_by_node) : NULL;
    process->resident_stale = false;
    process->resident_read_at = top->scanned_at;
    if (!process->resident_by_node)
        return !text && nodes > 1;
    if (nodes == 1)
        process->resident_by_node[0] = process->resident_bytes;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        add_mapping(top, line, process->resident_by_node);
    return true;
}

/* Whose pages moved is not told, so any migration puts every answer in doubt. */
static bool pages_migrated(struct stallmap_top *top)
{
    AUTO_FREE char *text = machine_read(top->options.machine, "/proc/vmstat");
    int64_t before = top->migrations;
    top->migrations = (int64_t)number_after(text, "\npgmigrate_success ", 10);
    return top->migrations != before;
}

/* The longer ago and the busier, the sooner. */
static double urgency(const struct stallmap_top *top, const struct top_process *process)
{
    return (double)(top->scanned_at - process->resident_read_at) * (1 + fmax(process->task.cpu_percent, 0));
}

static int by_urgency(const void *a, const void *b, void *top)
{
    return COMPARE(urgency(top, *(struct top_process *const *)b),
                   urgency(top, *(struct top_process *const *)a));
}

/* Pages seldom move under a process that has not run, so a costly answer is renewed only as time allows. */
static bool is_due(const struct stallmap_top *top, const struct top_process *process)
{
    return process->task.cpu_time != process->cpu_time_then ||
           (double)(top->scanned_at - process->resident_read_at) * SHARE_OF_TIME >= process->resident_cost;
}

int update_residents(struct stallmap_top *top, struct stallmap_error *error)
{
    bool several_nodes = top->topology.nodes.count > 1, migrated = several_nodes && pages_migrated(top),
         fits = true;
    VEC(struct top_process *) waiting = {0};
    TABLE_EACH (struct top_process, process, &top->processes) {
        process->resident_stale |= migrated || !process->resident_read_at;
        if (process->of_kernel || !process->resident_stale)
            continue;
        if (!several_nodes || !process->resident_read_at || process->task.id == top->focus.pid)
            fits &= renew(top, process);
        else if (is_due(top, process))
            fits &= vec_push(&waiting, process);
    }
    if (waiting.count)
        qsort_r(waiting.items, waiting.count, sizeof(struct top_process *), by_urgency, top);
    top->resident_allowance = fmin(top->resident_allowance, 0) + top->seconds * 1e9 * SHARE_OF_TIME;
    for (size_t i = 0; i < waiting.count && top->resident_allowance > 0; i++) {
        fits &= renew(top, waiting.items[i]);
        top->resident_allowance -= waiting.items[i]->resident_cost;
    }
    vec_free(&waiting);
    return fits ? 0 : fail_memory(error);
}
