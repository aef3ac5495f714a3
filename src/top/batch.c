/* One interval as text or JSON. */
#include "base/error.h"
#include "base/json_parts.h"
#include "base/text.h"
#include "top/top.h"

static json_t *node_json(const struct stallmap_top *top, size_t index)
{
    const struct topology_node *node = &top->topology.nodes.items[index];
    const struct seen_events *seen = &top->nodes[index].seen;
    bool counted = top->counting == COUNTING_CPUS;
    json_t *cpus = ids_json(node->cpus.items, node->cpus.count);
    return json_pack("{si so so so so so so}", "id", node->id, "cpus", cpus, "memory_bytes",
                     json_count(node->memory_known ? (double)node->memory_bytes : NAN), "cpu_percent",
                     json_measure(top->nodes[index].cpu_percent), "remote_share",
                     json_measure(activity_remote_share(top, seen, counted)), "rma",
                     json_count(activity_event(top, seen, counted, STALLMAP_TOP_REMOTE)), "lma",
                     json_count(activity_event(top, seen, counted, STALLMAP_TOP_LOCAL)));
}

static json_t *resident_json(const struct stallmap_top *top, const struct top_process *process)
{
    json_t *object = process->resident_by_node ? json_object() : json_null();
    for (size_t i = 0; process->resident_by_node && i < top->topology.nodes.count; i++)
        object = with_key(object, phrase("%d", top->topology.nodes.items[i].id).text,
                          count_json(process->resident_by_node[i]));
    return object;
}

static int by_samples(const void *a, const void *b)
{
    return COMPARE(((const struct data_row *)b)->sum.samples, ((const struct data_row *)a)->sum.samples);
}

static json_t *objects_json(struct stallmap_top *top)
{
    struct table rows;
    double total;
    json_t *objects = sum_data(top, 0, &rows, &total) ? json_array() : NULL;
    if (rows.count)
        qsort(rows.rows, rows.count, rows.row_size, by_samples);
    TABLE_EACH (struct data_row, row, &rows) {
        struct data_name data = data_sampler_name(focus_sampler(top), row->key.object, row->key.variable);
        const struct access_sum *sum = &row->sum;
        objects =
            append(objects, json_pack("{so so so so sf so so so}", "name", json_text(data.name), "kind",
                                      json_text(data.kind), "type", json_text(data.type), "area",
                                      row->key.area ? json_hex(row->key.area->start) : json_null(), "share",
                                      sum->samples / total, "samples", json_count(sum->samples),
                                      "remote_share", json_measure(sum->remote / sum->placed), "latency_ns",
                                      json_measure(latency_nanoseconds(top, sum))));
    }
    table_free(&rows);
    return objects;
}

/* Figures that most processes lack are left out for those, which keeps a line of thousands short. */
static json_t *process_json(struct stallmap_top *top, const struct top_process *process)
{
    static const char *const events[] = {"rma", "lma", "cycles", "instructions"};
    json_t *object =
        json_pack("{si so so so so}", "pid", process->task.id, "name", json_text(process->task.name),
                  "cpu_percent", json_measure(round(process->task.cpu_percent * 100) / 100), "remote_share",
                  json_measure(activity_remote_share(top, &process->seen, process->counted)),
                  "resident_by_node", resident_json(top, process));
    for (unsigned i = 0; process->counted && i < TOP_EVENTS; i++)
        object = with_key(object, events[i], json_count(activity_event(top, &process->seen, true, i)));
    if (process->resident_stale)
        object = with_key(object, "resident_stale", json_true());
    if (process->seen.samples > 0)
        object =
            with_key(object, "samples",
                     json_pack("{so so so}", "total", json_count(process->seen.samples), "with_node",
                               json_count(process->seen.placed), "remote", json_count(process->seen.remote)));
    if (process->task.id == top->focus.pid && focus_sampler(top))
        object = with_key(object, "objects", objects_json(top));
    return object;
}

static int by_load(const void *left, const void *right)
{
    const struct top_task *a = &(*(const struct top_process *const *)left)->task;
    const struct top_task *b = &(*(const struct top_process *const *)right)->task;
    int order = COMPARE(b->cpu_percent, a->cpu_percent);
    return order ? order : COMPARE(a->id, b->id);
}

static json_t *processes_json(struct stallmap_top *top)
{
    VEC(const struct top_process *) sorted = {0};
    bool fits = true;
    TABLE_EACH (struct top_process, process, &top->processes)
        fits &= process->of_kernel || vec_push(&sorted, process);
    vec_sort(&sorted, by_load);
    json_t *list = fits ? json_array() : NULL;
    VEC_EACH (process, &sorted)
        list = append(list, process_json(top, *process));
    vec_free(&sorted);
    return list;
}

static int write_json(struct stallmap_top *top, FILE *out, struct stallmap_error *error)
{
    json_t *nodes = json_array(), *notes = json_array();
    for (size_t i = 0; i < top->topology.nodes.count; i++)
        nodes = append(nodes, node_json(top, i));
    sheet_free(&top->sheet);
    add_source_notes(top);
    add_sample_notes(top);
    VEC_EACH (note, &top->sheet.notes)
        notes = append(notes, json_string(*note));
    json_t *document =
        json_pack("{so so so sI so}", "nodes", nodes, "processes", processes_json(top), "seconds",
                  json_measure(machine_is_live(top->options.machine) ? top->seconds : NAN), "lost",
                  (json_int_t)top->lost, "notes", notes);
    return json_write(document, true, out, error);
}

int stallmap_top_write(struct stallmap_top *top, enum stallmap_format format, FILE *out,
                       struct stallmap_error *error)
{
    static const enum stallmap_top_window windows[] = {STALLMAP_TOP_NODES, STALLMAP_TOP_PROCESSES,
                                                       STALLMAP_TOP_THREADS, STALLMAP_TOP_DATA};
    if (format > STALLMAP_FORMAT_JSON)
        return fail(error, EINVAL, "the live view is written as text or JSON");
    if (!top->intervals)
        return fail(error, ENODATA, "no interval has ended yet");
    if (format == STALLMAP_FORMAT_JSON)
        return write_json(top, out, error);
    for (size_t i = 0; i < COUNT_OF(windows) && (top->options.pid || windows[i] < STALLMAP_TOP_TASK); i++) {
        const struct stallmap_top_page *page;
        struct stallmap_top_view view = {
            .struct_size = sizeof view, .window = windows[i], .pid = top->options.pid};
        TRY(stallmap_top_show(top, &view, &page, error));
        /* These two would repeat the notes below the processes. */
        if (windows[i] == STALLMAP_TOP_NODES || windows[i] == STALLMAP_TOP_THREADS)
            top->page.note_count = 0;
        TRY(stallmap_top_write_page(page, out, error));
    }
    return 0;
}
