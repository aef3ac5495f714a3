/* Where one process's samples fell: in which data, which memory areas and which nodes. */
#include "analyze/live/top.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

enum { MOST_PROBES = 1 << 16, PROBES_PER_CALL = 1024 };

static bool is_of_thread(const struct hit *hit, pid_t tid)
{
    return !tid || hit->tid == tid;
}

static void hit_sum_add(struct hit_sum *sum, const struct hit *hit)
{
    bool placed = hit->from >= 0 && hit->home >= 0;
    sum->samples++;
    sum->placed += placed;
    sum->remote += placed && hit->from != hit->home;
    sum->timed += hit->has_latency;
    sum->latency += hit->has_latency ? hit->latency : 0;
}

static double count_addressed(const struct stallmap_top *top, pid_t tid)
{
    double count = 0;
    VEC_EACH (hit, &top->focus.hits)
        count += hit->has_address && is_of_thread(hit, tid);
    return count;
}

static void add_access_columns(struct grid *grid, const char *share_heading)
{
    grid_column(grid, share_heading, COLUMN_NUMBER);
    grid_sort_by_last(grid);
    grid_column(grid, "LAT(ns)", COLUMN_NUMBER);
    grid_column(grid, "REMOTE%", COLUMN_NUMBER);
}

static void add_access_cells(struct stallmap_top *top, struct hit_sum sum, double total)
{
    grid_number(&top->grid, 100 * sum.samples / total, 1);
    grid_number(&top->grid, sum.latency / sum.timed / top->hertz * 1e9, 0);
    grid_number(&top->grid, 100 * sum.remote / sum.placed, 1);
}

void add_sample_notes(struct stallmap_top *top)
{
    struct grid *grid = &top->grid;
    const struct watcher *watcher = focus_watcher(top);
    if (top->focus.refusal.code)
        grid_note(grid, top->focus.refusal.message);
    if (!watcher)
        return;
    enum stallmap_method method = watcher_method(watcher);
    if (top->pending && !top->focus.hits.count)
        grid_note(grid, "Sampling has begun.");
    else
        grid_note(grid,
                  grid_format(grid, "%zu samples by %s, %.0f with an address.%s", top->focus.hits.count,
                              stallmap_method_name(method), count_addressed(top, 0),
                              method == STALLMAP_METHOD_TIMER ? " Latency needs a hardware sampler." : ""));
    for (size_t i = 0; watcher_note(watcher, i); i++)
        grid_note(grid, watcher_note(watcher, i));
}

bool sum_data(const struct stallmap_top *top, pid_t tid, struct table *rows, double *total)
{
    struct access_row {
        uint32_t key[3]; /* the object, the variable and the code */
        uint32_t samples;
    };
    struct table accesses = TABLE_OF(struct access_row, key);
    bool fits = true;
    *rows = TABLE_OF(struct data_row, key);
    *total = 0;
    VEC_EACH (hit, &top->focus.hits) {
        *total += is_of_thread(hit, tid);
        if (!hit->object || !is_of_thread(hit, tid))
            continue;
        uint32_t key[3] = {hit->object, hit->variable, hit->code};
        struct access_row *access = table_get(&accesses, key, NULL);
        struct data_row *row = table_get(rows, key, NULL);
        if (!(fits = access && row))
            break;
        hit_sum_add(&row->sum, hit);
        if (++access->samples > row->hottest_samples) {
            row->hottest_samples = access->samples;
            row->hottest_code = hit->code;
        }
    }
    table_free(&accesses);
    return fits;
}

void fill_data(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct grid *grid = &top->grid;
    const struct watcher *watcher = focus_watcher(top);
    struct table rows;
    double total, rest;
    grid->page.title = grid_format(grid, "Data of %s", task_title(top, view));
    add_access_columns(grid, "SHARE%");
    grid_column(grid, "DATA", COLUMN_NAME);
    grid_column(grid, "HOTTEST ACCESS", COLUMN_NAME);
    grid->failed |= !sum_data(top, view->tid, &rows, &total);
    rest = total;
    TABLE_EACH (struct data_row, row, &rows) {
        struct data_name data = watcher_data(watcher, row->key.object, row->key.variable);
        grid_row(grid, (uint64_t)row->key.object << 32 | row->key.variable);
        add_access_cells(top, row->sum, total);
        grid_name(grid, grid_format(grid, "%s %s%s%s", data.kind, data.name ? data.name : "",
                                    data.type ? ": " : "", data.type ? data.type : ""));
        grid_name(grid, watcher_code(watcher, row->hottest_code));
        rest -= row->sum.samples;
    }
    if (rest > 0) {
        grid_row(grid, 0);
        add_access_cells(top, (struct hit_sum){.samples = rest}, total);
        grid_name(grid, "(no access, or unknown)");
        grid_name(grid, "");
    }
    table_free(&rows);
    add_sample_notes(top);
}

static void read_areas(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct focus *focus = &top->focus;
    if (view->keep_map)
        grid_note(&top->grid, "The map is not being read again; m resumes that.");
    if (focus->maps && (view->keep_map || focus->maps_interval == top->intervals))
        return;
    free(focus->maps);
    focus->maps = machine_read(top->options.machine, "/proc/%d/maps", focus->pid);
    focus->maps_interval = top->intervals;
    focus->areas.count = 0;
    for (char *rest = focus->maps, *line; (line = strsep(&rest, "\n"));) {
        struct area area = {.start = strtoull(line, &line, 16)};
        if (*line != '-')
            continue;
        area.end = strtoull(line + 1, &line, 16);
        /* The name follows the permissions, offset, device and inode. */
        for (int field = 0; field < 4; field++) {
            line += strspn(line, " ");
            line += strcspn(line, " ");
        }
        area.name = line + strspn(line, " ");
        top->grid.failed |= area.end > area.start && !vec_push(&focus->areas, area);
    }
}

static int compare_with_area(const void *address, const void *candidate)
{
    const struct area *area = candidate;
    return *(const uint64_t *)address < area->start ? -1 : *(const uint64_t *)address >= area->end;
}

static const struct area *area_at(const struct focus *focus, uint64_t address)
{
    const struct area *areas = focus->areas.items;
    return focus->areas.count ? bsearch(&address, areas, focus->areas.count, sizeof *areas, compare_with_area)
                              : NULL;
}

const struct area *focus_area(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    read_areas(top, view);
    const struct area *area = area_at(&top->focus, view->address);
    if (!area)
        grid_note(&top->grid, "The area is no longer mapped.");
    return area;
}

static void begin_range_row(struct grid *grid, uint64_t start, uint64_t end)
{
    grid_row(grid, start);
    grid_cell(grid, grid_format(grid, "%" PRIx64, start), (double)start);
    grid_size(grid, (double)(end - start));
}

void fill_areas(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct grid *grid = &top->grid;
    const struct focus *focus = &top->focus;
    grid->page.title = grid_format(grid, "Memory areas of %s", task_title(top, view));
    grid_column(grid, "ADDR", COLUMN_ID);
    grid_column(grid, "SIZE", COLUMN_NUMBER);
    add_access_columns(grid, "ACCESS%");
    grid_column(grid, "DESC", COLUMN_NAME);
    read_areas(top, view);
    AUTO_FREE struct hit_sum *sums = calloc(focus->areas.count + 1, sizeof *sums);
    grid->failed |= !sums;
    VEC_EACH (hit, &focus->hits) {
        const struct area *area =
            hit->has_address && is_of_thread(hit, view->tid) ? area_at(focus, hit->address) : NULL;
        if (area && sums)
            hit_sum_add(&sums[area - focus->areas.items], hit);
    }
    double total = count_addressed(top, view->tid);
    for (size_t i = 0; sums && i < focus->areas.count; i++) {
        const struct area *area = &focus->areas.items[i];
        begin_range_row(grid, area->start, area->end);
        add_access_cells(top, sums[i], total);
        grid_name(grid, *area->name ? area->name : "[anonymous]");
    }
    add_sample_notes(top);
}

/* One for every `step` bytes of an area. */
struct probe {
    int node;   /* negative where no page is resident */
    size_t run; /* the first probe of the run that it is in */
    struct hit_sum sum;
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
    VEC_EACH (hit, &top->focus.hits)
        if (hit->has_address && is_of_thread(hit, view->tid) && compare_with_area(&hit->address, area) == 0)
            hit_sum_add(&probes[probes[(hit->address - area->start) / step].run].sum, hit);
    double total = count_addressed(top, view->tid);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && probes[end].run == first)
            end++;
        begin_range_row(&top->grid, area->start + first * step,
                        end < count ? area->start + end * step : area->end);
        grid_number(&top->grid, probes[first].node < 0 ? NAN : (double)probes[first].node, 0);
        add_access_cells(top, probes[first].sum, total);
    }
}

void fill_area(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct grid *grid = &top->grid;
    grid->page.title = grid_format(grid, "Area %" PRIx64 " of %s", view->address, task_title(top, view));
    grid_column(grid, "ADDR", COLUMN_ID);
    grid_column(grid, "SIZE", COLUMN_NUMBER);
    grid_column(grid, "NODE", COLUMN_ID);
    add_access_columns(grid, "ACCESS%");
    const struct area *area = focus_area(top, view);
    if (area && machine_is_live(top->options.machine)) {
        uint64_t page = (uint64_t)getpagesize(), size = area->end - area->start;
        uint64_t step = howmany(howmany(size, page), MOST_PROBES) * page;
        size_t count = howmany(size, step);
        AUTO_FREE struct probe *probes = calloc(count, sizeof *probes);
        int status = probes ? probe_nodes(view->pid, area->start, step, probes, count) : -ENOMEM;
        if (status)
            grid_note(grid, grid_format(grid, "The pages' nodes are unknown: move_pages gave \"%s\".",
                                        strerror(-status)));
        else
            add_runs(top, view, area, step, probes, count);
        if (step > page)
            grid_note(grid, grid_format(grid, "One page in %" PRIu64 " was looked up.", step / page));
    }
    add_sample_notes(top);
}

void fill_homes(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct grid *grid = &top->grid;
    double total = count_addressed(top, view->tid);
    grid->page.title = grid_format(grid, "Home nodes of the data of %s", task_title(top, view));
    grid_column(grid, "NODE", COLUMN_ID);
    add_access_columns(grid, "ACCESS%");
    for (size_t i = 0; i <= top->topology.nodes.count; i++) {
        int node = i < top->topology.nodes.count ? top->topology.nodes.items[i].id : -1;
        struct hit_sum sum = {0};
        VEC_EACH (hit, &top->focus.hits)
            if (hit->has_address && hit->home == node && is_of_thread(hit, view->tid))
                hit_sum_add(&sum, hit);
        if (node < 0 && sum.samples == 0)
            continue;
        grid_row(grid, (uint64_t)node);
        grid_number(grid, node < 0 ? NAN : (double)node, 0);
        add_access_cells(top, sum, total);
    }
    add_sample_notes(top);
}
