#include "top/top.h"

#include "base/error.h"
#include "base/sized.h"
#include "base/strings.h"
#include "base/text.h"
#include "events/platform.h"
#include "machine/cpu.h"

#include <poll.h>

enum { FIRST_LOOK_MS = 100, COLLECT_MS = 20, NOTHING_DUE_MS = 60000 };

#define CPU0 "/sys/devices/system/cpu/cpu0/cpufreq/"

/* The clock that turns a latency in cycles into nanoseconds. */
static double nominal_hertz(const struct stallmap_machine *machine)
{
    int64_t kilohertz = machine_read_number(machine, 0, CPU0 "base_frequency");
    if (!kilohertz)
        kilohertz = machine_read_number(machine, 0, CPU0 "cpuinfo_max_freq");
    if (kilohertz)
        return (double)kilohertz * 1e3;
    AUTO_FREE char *cpuinfo = machine_read(machine, "/proc/cpuinfo");
    const char *megahertz = text_after(text_after(cpuinfo, "\ncpu MHz"), ":");
    return megahertz ? (double)strtol(megahertz, NULL, 10) * 1e6 : NAN;
}

static bool has_clusters(const struct stallmap_top *top)
{
    const struct topology_cpu *first = top->topology.cpus.items;
    struct cpu_identity identity = cpu_identify(top->options.machine);
    VEC_EACH (cpu, &top->topology.cpus)
        if (cpu->socket >= 0 && cpu->socket == first->socket && cpu->node != first->node)
            return identity.vendor == VENDOR_INTEL && !platform_counts_clusters(&identity);
    return false;
}

static int configure(struct stallmap_top *top, const struct stallmap_top_options *options,
                     struct stallmap_error *error)
{
    top->processes = TABLE_OF(struct top_process, task.id);
    top->activities = top->new_activities = TABLE_OF(struct activity_row, key);
    focus_free(&top->focus);
    TRY(sized_read(&top->options, sizeof top->options, options, error));
    if (top->options.precision > STALLMAP_TOP_LOW || top->options.pid < 0)
        return fail(error, EINVAL, "the precision or the process id is out of range");
    struct stallmap_events_options names = {.struct_size = sizeof names, .machine = top->options.machine};
    TRY(stallmap_events_open(&names, &top->names, error));
    TRY(topology_read(top->options.machine, &top->topology, error));
    top->events =
        strdup(top->options.events ? top->options.events : "remote-dram,local-dram,cycles,instructions");
    top->nodes = calloc(top->topology.nodes.count, sizeof *top->nodes);
    if (!top->events || !top->nodes)
        return fail_memory(error);
    struct event_sampler_request request = event_sampler_request_for(top);
    return top->options.events ? event_sampler_check(&request, error) : 0;
}

static int begin(struct stallmap_top *top, struct stallmap_error *error)
{
    top->hertz = nominal_hertz(top->options.machine);
    top->has_clusters = has_clusters(top);
    TRY(scan_processes(top, error));
    if (top->options.pid && !top->processes.count)
        return fail(error, ESRCH, "there is no process %d", top->options.pid);
    if (machine_is_live(top->options.machine)) {
        measure_start(top);
        if (!top->options.pid && !top->cpu_sampler && (top->counting || top->topology.nodes.count > 1)) {
            poll(NULL, 0, FIRST_LOOK_MS);
            TRY(scan_processes(top, error));
        }
    }
    TRY(focus_follow_view(top, &(struct stallmap_top_view){0}, error));
    if (machine_is_live(top->options.machine))
        TRY(measure_choose(top, error));
    scan_nodes(top);
    top->interval_began = monotonic_now();
    top->pending = true;
    return 0;
}

int stallmap_top_open(const struct stallmap_top_options *options, struct stallmap_top **top,
                      struct stallmap_error *error)
{
    *top = calloc(1, sizeof **top);
    int status = *top ? configure(*top, options, error) : fail_memory(error);
    if (status || (status = begin(*top, error))) {
        stallmap_top_close(*top);
        *top = NULL;
    }
    return status;
}

void stallmap_top_close(struct stallmap_top *top)
{
    if (!top)
        return;
    focus_free(&top->focus);
    TABLE_EACH (struct top_process, process, &top->processes) {
        measure_release(process);
        free(process->resident_by_node);
    }
    event_sampler_close(top->cpu_sampler);
    stallmap_bandwidth_close(top->bandwidth);
    stallmap_events_close(top->names);
    topology_free(&top->topology);
    table_free(&top->processes);
    table_free(&top->activities);
    table_free(&top->new_activities);
    vec_free(&top->attached);
    sheet_free(&top->sheet);
    free(top->nodes);
    free(top->events);
    free(top);
}

int stallmap_top_write_plan(const struct stallmap_top_options *options, enum stallmap_format format,
                            FILE *out, struct stallmap_error *error)
{
    struct stallmap_top *top = calloc(1, sizeof *top);
    id_list cpus = {0};
    int status = top ? configure(top, options, error) : fail_memory(error);
    if (!status && !(status = topology_online_cpus(top->options.machine, &cpus, error))) {
        struct event_sampler_request request = event_sampler_request_for(top);
        request.cpus = &cpus;
        status = event_sampler_write_plan(&request, format, out, error);
    }
    vec_free(&cpus);
    stallmap_top_close(top);
    return status;
}

int stallmap_top_refresh(struct stallmap_top *top, struct stallmap_error *error)
{
    TRY(stallmap_top_collect(top, error));
    uint64_t now = monotonic_now();
    top->seconds = (double)(now - top->interval_began) / 1e9;
    top->interval_began = now;
    top->intervals++;
    top->pending = false;
    TRY(scan_processes(top, error));
    scan_nodes(top);
    measure_end_interval(top);
    TRY(focus_end_interval(top, error));
    TRY(update_residents(top, error));
    return machine_is_live(top->options.machine) ? measure_choose(top, error) : 0;
}

static const char *summary_of(struct stallmap_top *top)
{
    size_t processes = 0, nodes = top->topology.nodes.count, cpus = top->topology.cpus.count;
    TABLE_EACH (struct top_process, process, &top->processes)
        processes += !process->of_kernel;
    return sheet_string(&top->sheet, "%zu process%s, %zu node%s, %zu CPU%s", processes,
                        processes == 1 ? "" : "es", nodes, nodes == 1 ? "" : "s", cpus, cpus == 1 ? "" : "s");
}

int stallmap_top_collect(struct stallmap_top *top, struct stallmap_error *error)
{
    TRY(measure_drain(top, error));
    focus_drain(top);
    if (top->out_of_memory)
        return fail_memory(error);
    return top->cpu_sampler || top->attached.count ? COLLECT_MS : NOTHING_DUE_MS;
}

int stallmap_top_show(struct stallmap_top *top, const struct stallmap_top_view *view,
                      const struct stallmap_top_page **page, struct stallmap_error *error)
{
    static window_filler *const fillers[] = {
        [STALLMAP_TOP_PROCESSES] = fill_processes, [STALLMAP_TOP_PER_INSTRUCTION] = fill_processes,
        [STALLMAP_TOP_NODES] = fill_nodes,         [STALLMAP_TOP_NODE] = fill_node,
        [STALLMAP_TOP_TASK] = fill_task,           [STALLMAP_TOP_THREADS] = fill_threads,
        [STALLMAP_TOP_DATA] = fill_data,           [STALLMAP_TOP_AREAS] = fill_areas,
        [STALLMAP_TOP_AREA] = fill_area,           [STALLMAP_TOP_HOMES] = fill_homes,
        [STALLMAP_TOP_CHAINS] = fill_chains,       [STALLMAP_TOP_AREA_CHAINS] = fill_chains,
        [STALLMAP_TOP_OCCUPANCY] = fill_resctrl,   [STALLMAP_TOP_BANDWIDTH] = fill_resctrl,
    };
    struct stallmap_top_view own;
    TRY(sized_read(&own, sizeof own, view, error));
    if (own.window >= COUNT_OF(fillers) || own.event > STALLMAP_TOP_INSTRUCTIONS ||
        (own.window >= STALLMAP_TOP_TASK && (own.pid <= 0 || own.tid < 0)))
        return fail(error, EINVAL, "the view's window, event or process is out of range");
    TRY(focus_follow_view(top, &own, error));
    struct sheet *sheet = &top->sheet;
    sheet_free(sheet);
    top->page = (struct stallmap_top_page){0};
    if (own.window >= STALLMAP_TOP_TASK && !find_process(top, own.pid))
        sheet_note(sheet, "The process has ended.");
    else if (own.window >= STALLMAP_TOP_TASK && own.tid && !table_find(&top->focus.threads, &own.tid))
        sheet_note(sheet, "The thread has ended.");
    fillers[own.window](top, &own);
    if (top->lost)
        sheet_note(sheet, "%s samples were lost; -s low takes fewer.", count_text(top->lost).text);
    long tenths = lround(top->seconds * 10);
    if (top->intervals && machine_is_live(top->options.machine))
        top->page.title =
            sheet_string(sheet, "%s (interval: %ld.%lds)", top->page.title, tenths / 10, tenths % 10);
    top->page.summary = summary_of(top);
    top->page.pending = top->pending;
    *page = &top->page;
    return finish_page(top, &own, error);
}
