/* Where one process's samples fell: in which memory areas and which nodes. */
#include "top/top.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

enum { MOST_PROBES = 1 << 16, PROBES_PER_CALL = 1024 };

void access_sum_add(struct access_sum *sum, const struct data_sample *sample)
{
    sum->samples++;
    sum->placed += is_placed(sample);
    sum->remote += is_remote(sample);
    sum->timed += sample->has_latency;
    sum->latency += sample->has_latency ? sample->latency : 0;
}

double latency_nanoseconds(const struct stallmap_top *top, const struct access_sum *sum)
{
    return sum->latency / sum->timed / top->hertz * 1e9;
}

void add_access_columns(struct stallmap_top *top, const char *share_heading)
{
    struct sheet *sheet = &top->sheet;
    const struct data_sampler *sampler = focus_sampler(top);
    bool has_latency = sampler && data_sampler_method(sampler) != STALLMAP_METHOD_TIMER;
    sheet_column(sheet, share_heading, COLUMN_NUMBER);
    sheet_sort_by_last(sheet);
    sheet_column(sheet, "LAT(ns)", has_latency ? COLUMN_NUMBER : COLUMN_ABSENT);
    sheet_column(sheet, "REMOTE%", COLUMN_NUMBER);
}

void add_access_cells(struct stallmap_top *top, struct access_sum sum, double total)
{
    sheet_decimal(&top->sheet, 100 * sum.samples / total, 1);
    sheet_decimal(&top->sheet, latency_nanoseconds(top, &sum), 0);
    sheet_decimal(&top->sheet, 100 * sum.remote / sum.placed, 1);
}

static void begin_range_row(struct sheet *sheet, uint64_t start, uint64_t end)
{
    sheet_row(sheet, start);
    sheet_ranked(sheet, sheet_string(sheet, "%" PRIx64, start), (double)start);
    sheet_size(sheet, (double)(end - start));
}

void fill_areas(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    const struct focus *focus = &top->focus;
    top->page.title = sheet_string(sheet, "Memory areas of %s", task_title(top, view));
    sheet_column(sheet, "ADDR", COLUMN_ID);
    sheet_column(sheet, "SIZE", COLUMN_NUMBER);
    add_access_columns(top, "ACCESS%");
    sheet_column(sheet, "DESC", COLUMN_NAME);
    read_areas(top, view->keep_map);
    AUTO_FREE struct access_sum *sums = calloc(focus->areas.count + 1, sizeof *sums);
    sheet->out_of_memory |= !sums;
    VEC_EACH (sample, &focus->samples) {
        const struct area *area =
            sample->has_address && is_of_thread(sample, view->tid) ? area_at(focus, sample->address) : NULL;
        if (area && sums)
            access_sum_add(&sums[area - focus->areas.items], sample);
    }
    double total = count_addressed(top, view->tid);
    for (size_t i = 0; sums && i < focus->areas.count; i++) {
        const struct area *area = &focus->areas.items[i];
        begin_range_row(sheet, area->start, area->end);
        add_access_cells(top, sums[i], total);
        sheet_text(sheet, *area->name ? area->name : "[anonymous]");
    }
    add_sample_notes(top);
}

/* One for every `step` bytes of an area. */
struct probe {
    int node;   /* negative where no page is resident */
    size_t run; /* the first probe of the run that it is in */
    struct access_sum sum;
};

static int probe_nodes(pid_t pid, uint64_t start, uint64_t step, struct probe *probes, size_t count)
{
    for (size_t first = 0; first < count; first += PROBES_PER_CALL) {
        uintptr_t addresses[PROBES_PER_CALL];
        int nodes[PROBES_PER_CALL];
        size_t batch = MIN(count - first, PROBES_PER_CALL);
        for (size_t i = 0; i < batch; i++)
            addresses[i] = start + (first + i) * step;
        if (syscall(SYS_move_pages, pid, batch, addresses, NULL, nodes, 0) != 0)
            return -errno;
        for (size_t i = 0; i < batch; i++)
            probes[first + i].node = MAX(nodes[i], -1);
    }
    return 0;
}

static void add_runs(struct stallmap_top *top, const struct stallmap_top_view *view, const struct area *area,
                     uint64_t step, struct probe *probes, size_t count)
{
    /* Each run's samples gather in its first probe. */
    for (size_t i = 0; i < count; i++)
        probes[i].run = i && probes[i].node == probes[i - 1].node ? probes[i - 1].run : i;
    VEC_EACH (sample, &top->focus.samples)
        if (sample->has_address && is_of_thread(sample, view->tid) &&
            area_at(&top->focus, sample->address) == area)
            access_sum_add(&probes[probes[(sample->address - area->start) / step].run].sum, sample);
    double total = count_addressed(top, view->tid);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && probes[end].run == first)
            end++;
        begin_range_row(&top->sheet, area->start + first * step,
                        end < count ? area->start + end * step : area->end);
        sheet_decimal(&top->sheet, probes[first].node < 0 ? NAN : (double)probes[first].node, 0);
        add_access_cells(top, probes[first].sum, total);
    }
}

void fill_area(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    top->page.title = sheet_string(sheet, "Area %" PRIx64 " of %s", view->address, task_title(top, view));
    sheet_column(sheet, "ADDR", COLUMN_ID);
    sheet_column(sheet, "SIZE", COLUMN_NUMBER);
    sheet_column(sheet, "NODE", COLUMN_ID);
    add_access_columns(top, "ACCESS%");
    const struct area *area = focus_area(top, view);
    if (area && machine_is_live(top->options.machine)) {
        uint64_t page = (uint64_t)getpagesize(), size = area->end - area->start;
        uint64_t step = howmany(howmany(size, page), MOST_PROBES) * page;
        size_t count = howmany(size, step);
        AUTO_FREE struct probe *probes = calloc(count, sizeof *probes);
        int status = probes ? probe_nodes(view->pid, area->start, step, probes, count) : -ENOMEM;
        if (status)
            sheet_note(sheet, "The pages' nodes are unknown: move_pages gave \"%s\".", strerror(-status));
        else
            add_runs(top, view, area, step, probes, count);
        if (step > page)
            sheet_note(sheet, "One page in %" PRIu64 " was looked up.", step / page);
    }
    add_sample_notes(top);
}

void fill_homes(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    double total = count_addressed(top, view->tid);
    top->page.title = sheet_string(sheet, "Home nodes of the data of %s", task_title(top, view));
    sheet_column(sheet, "NODE", COLUMN_ID);
    add_access_columns(top, "ACCESS%");
    for (size_t i = 0; i <= top->topology.nodes.count; i++) {
        int node = i < top->topology.nodes.count ? top->topology.nodes.items[i].id : -1;
        struct access_sum sum = {0};
        VEC_EACH (sample, &top->focus.samples)
            if (sample->has_address && sample->home == node && is_of_thread(sample, view->tid))
                access_sum_add(&sum, sample);
        if (node < 0 && sum.samples == 0)
            continue;
        sheet_row(sheet, (uint64_t)node);
        sheet_decimal(sheet, node < 0 ? NAN : (double)node, 0);
        add_access_cells(top, sum, total);
    }
    add_sample_notes(top);
}
