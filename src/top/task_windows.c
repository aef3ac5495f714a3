/* The windows whose rows are processes or threads. */
#include "top/top.h"

enum { EVERY_COLUMN = SHOW_PER_INSTRUCTION | SHOW_COUNTS | SHOW_RATIO | SHOW_CPI };

void add_activity_columns(struct stallmap_top *top, unsigned which)
{
    static const struct {
        const char *heading;
        unsigned group;
        enum stallmap_top_event needs;
    } columns[] = {{"RPI(K)", SHOW_PER_INSTRUCTION, STALLMAP_TOP_REMOTE},
                   {"LPI(K)", SHOW_PER_INSTRUCTION, STALLMAP_TOP_LOCAL},
                   {"RMA(K)", SHOW_COUNTS, STALLMAP_TOP_REMOTE},
                   {"LMA(K)", SHOW_COUNTS, STALLMAP_TOP_LOCAL},
                   {"RMA/LMA", SHOW_RATIO, STALLMAP_TOP_LOCAL},
                   {"CPI", SHOW_CPI, STALLMAP_TOP_CYCLES}};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (which & columns[i].group)
            sheet_column(&top->sheet, columns[i].heading,
                         top->has_event[columns[i].needs] ? COLUMN_NUMBER : COLUMN_ABSENT);
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

/* Where reads are not counted, their columns still sort: by the samples. */
static void add_reads(struct sheet *sheet, double value, int decimals, double samples)
{
    if (isnan(value) && samples > 0)
        sheet_ranked(sheet, "-", -1 / samples);
    else
        sheet_decimal(sheet, value, decimals);
}

void add_activity_cells(struct stallmap_top *top, unsigned which, const struct seen_events *seen,
                        bool counted)
{
    struct sheet *sheet = &top->sheet;
    double remote = activity_event(top, seen, counted, STALLMAP_TOP_REMOTE);
    double local = activity_event(top, seen, counted, STALLMAP_TOP_LOCAL);
    double instructions = activity_event(top, seen, counted, STALLMAP_TOP_INSTRUCTIONS);
    double share = activity_remote_share(top, seen, counted);
    if (which & SHOW_PER_INSTRUCTION) {
        add_reads(sheet, ratio(1000 * remote, instructions), 1, seen->remote);
        add_reads(sheet, ratio(1000 * local, instructions), 1, seen->placed - seen->remote);
    }
    if (which & SHOW_COUNTS) {
        add_reads(sheet, remote / 1000, 1, seen->remote);
        add_reads(sheet, local / 1000, 1, seen->placed - seen->remote);
    }
    if (which & SHOW_RATIO)
        sheet_decimal(sheet, share / (1 - share), 1);
    if (which & SHOW_CPI)
        sheet_decimal(sheet, ratio(activity_event(top, seen, counted, STALLMAP_TOP_CYCLES), instructions), 2);
}

static void add_load_columns(struct sheet *sheet)
{
    sheet_column(sheet, "CPU%", COLUMN_NUMBER);
    sheet_sort_by_last(sheet);
    sheet_column(sheet, "REMOTE%", COLUMN_NUMBER);
}

static void add_load_cells(struct stallmap_top *top, double cpu_percent, const struct seen_events *seen,
                           bool counted)
{
    sheet_decimal(&top->sheet, cpu_percent, 1);
    sheet_decimal(&top->sheet, 100 * activity_remote_share(top, seen, counted), 1);
}

/* The view's thread or process; NULL if it has ended. */
static const struct top_task *task_of(const struct stallmap_top *top, const struct stallmap_top_view *view)
{
    const struct top_process *process = find_process(top, view->pid);
    return !process ? NULL : view->tid ? table_find(&top->focus.threads, &view->tid) : &process->task;
}

const char *task_title(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    const struct top_task *task = task_of(top, view);
    return sheet_string(&top->sheet, task ? "%s %d \"%s\"" : "%s %d%s", view->tid ? "thread" : "process",
                        view->tid ? view->tid : view->pid, task ? task->name : "");
}

static void begin_task_row(struct sheet *sheet, const struct top_task *task)
{
    sheet_row(sheet, (uint64_t)task->id);
    sheet_decimal(sheet, task->id, 0);
    sheet_text(sheet, task->name);
}

static double resident_on(const struct top_process *process, size_t node)
{
    return process->resident_by_node ? (double)process->resident_by_node[node] : NAN;
}

void fill_processes(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    bool per_instruction = view->window == STALLMAP_TOP_PER_INSTRUCTION;
    unsigned which = (per_instruction ? SHOW_PER_INSTRUCTION : SHOW_COUNTS) | SHOW_RATIO | SHOW_CPI;
    size_t nodes = top->topology.nodes.count > 1 ? top->topology.nodes.count : 0;
    top->page.title = per_instruction ? "Processes, per thousand instructions" : "Processes";
    sheet_column(sheet, "PID", COLUMN_ID);
    sheet_column(sheet, "PROC", COLUMN_NAME);
    add_activity_columns(top, which);
    add_load_columns(sheet);
    sheet_column(sheet, "RESIDENT", COLUMN_NUMBER);
    for (size_t i = 0; i < nodes; i++)
        sheet_column(sheet, sheet_string(sheet, "NODE%d", top->topology.nodes.items[i].id), COLUMN_EXTRA);
    TABLE_EACH (struct top_process, process, &top->processes) {
        if (process->of_kernel)
            continue;
        begin_task_row(sheet, &process->task);
        add_activity_cells(top, which, &process->seen, process->counted);
        add_load_cells(top, process->task.cpu_percent, &process->seen, process->counted);
        sheet_size(sheet, (double)process->resident_bytes);
        for (size_t i = 0; i < nodes; i++)
            sheet_size(sheet, resident_on(process, i));
    }
    add_source_notes(top);
}

/* A `node` of -1 is any. */
static struct seen_events sum_activity(const struct stallmap_top *top, const struct stallmap_top_view *view,
                                       int node)
{
    struct seen_events sum = {0};
    TABLE_EACH (struct activity_row, row, &top->activities)
        if (row->key.pid == view->pid && (!view->tid || row->key.tid == view->tid) &&
            (node < 0 || row->key.node == node))
            activity_add(&sum, &row->seen);
    return sum;
}

/* The kernel does not say where a task spent its time, so that is divided as its samples are. */
static double time_share(const struct seen_events *part, const struct seen_events *whole)
{
    double by_cycles = ratio(part->events[STALLMAP_TOP_CYCLES], whole->events[STALLMAP_TOP_CYCLES]);
    return isnan(by_cycles) ? ratio(part->samples, whole->samples) : by_cycles;
}

void fill_task(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    const struct top_process *process = find_process(top, view->pid);
    const struct top_task *task = task_of(top, view);
    struct seen_events whole = sum_activity(top, view, -1);
    top->page.title = sheet_string(sheet, "Nodes of %s", task_title(top, view));
    sheet_column(sheet, "NODE", COLUMN_ID);
    add_activity_columns(top, EVERY_COLUMN);
    add_load_columns(sheet);
    sheet_column(sheet, "RESIDENT", COLUMN_NUMBER);
    sheet->sort_column = 1;
    for (size_t i = 0; task && i < top->topology.nodes.count; i++) {
        int node = top->topology.nodes.items[i].id;
        struct seen_events seen = sum_activity(top, view, node);
        bool known = top->topology.nodes.count == 1 || task->cpu_percent == 0;
        sheet_row(sheet, (uint64_t)node);
        sheet_decimal(sheet, node, 0);
        add_activity_cells(top, EVERY_COLUMN, &seen, process->counted);
        add_load_cells(top, task->cpu_percent * (known ? 1 : time_share(&seen, &whole)), &seen,
                       process->counted);
        sheet_size(sheet, resident_on(process, i));
    }
    if (top->focus.refusal.code)
        sheet_note(sheet, "%s", top->focus.refusal.message);
    add_source_notes(top);
}

void fill_threads(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    const struct top_process *process = find_process(top, view->pid);
    AUTO_TABLE struct table sums = TABLE_OF(struct activity_row, key);
    top->page.title =
        sheet_string(sheet, "Threads of %s", task_title(top, &(struct stallmap_top_view){.pid = view->pid}));
    sheet_column(sheet, "LWP", COLUMN_ID);
    sheet_column(sheet, "NAME", COLUMN_NAME);
    add_activity_columns(top, EVERY_COLUMN);
    add_load_columns(sheet);
    TABLE_EACH (struct activity_row, row, &top->activities) {
        struct activity_row *sum =
            table_get(&sums, &(struct activity_key){row->key.pid, row->key.tid, -1}, NULL);
        if (sum)
            activity_add(&sum->seen, &row->seen);
        sheet->out_of_memory |= !sum;
    }
    TABLE_EACH (struct top_task, thread, &top->focus.threads) {
        const struct activity_row *sum = table_find(&sums, &(struct activity_key){view->pid, thread->id, -1});
        struct seen_events seen = sum ? sum->seen : (struct seen_events){0};
        begin_task_row(sheet, thread);
        add_activity_cells(top, EVERY_COLUMN, &seen, process && process->counted);
        add_load_cells(top, thread->cpu_percent, &seen, process && process->counted);
    }
    add_source_notes(top);
}

void fill_resctrl(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    const struct resctrl *resctrl = &top->focus.resctrl;
    const struct top_process *process = find_process(top, view->pid);
    const struct top_task *task = task_of(top, view);
    bool occupancy = view->window == STALLMAP_TOP_OCCUPANCY;
    top->page.title = sheet_string(sheet, "%s of %s", occupancy ? "Cache occupancy" : "Memory bandwidth",
                                   task_title(top, view));
    sheet_column(sheet, view->tid ? "LWP" : "PID", COLUMN_ID);
    sheet_column(sheet, "PROC", COLUMN_NAME);
    add_activity_columns(top, SHOW_COUNTS);
    sheet_column(sheet, occupancy ? "LLC.OCCUPANCY(MiB)" : "TOTAL(MiB/s)", COLUMN_NUMBER);
    if (!occupancy)
        sheet_column(sheet, "LOCAL(MiB/s)", COLUMN_NUMBER);
    sheet_column(sheet, "CPU%", COLUMN_NUMBER);
    if (top->focus.resctrl_refusal.code)
        sheet_note(sheet, "%s", top->focus.resctrl_refusal.message);
    else if (!resctrl->ours)
        sheet_note(sheet, "These figures are of all tasks in %s.", resctrl->group);
    if (!task)
        return;
    struct seen_events seen = sum_activity(top, view, -1);
    double mebibyte = *resctrl->group ? 1 << 20 : NAN;
    begin_task_row(sheet, task);
    add_activity_cells(top, SHOW_COUNTS, &seen, process->counted);
    sheet_decimal(sheet, (occupancy ? resctrl->occupancy_bytes : resctrl->total_rate) / mebibyte, 1);
    if (!occupancy)
        sheet_decimal(sheet, resctrl->local_rate / mebibyte, 1);
    sheet_decimal(sheet, task->cpu_percent, 1);
}
