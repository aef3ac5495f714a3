/* The summary of regions as text, JSON and CSV. */
#include "base/error.h"
#include "base/json_parts.h"
#include "base/sheet.h"
#include "count/regions.h"

enum { WIDEST_NAME = 48, DEEPEST_INDENT = 40, COUNT_COLUMNS = 15 };

struct summary {
    const struct counter_set *set;
    FILE *out;
    json_t *rows;
    const char *path[DEEPEST_REGION];
    int name_columns;
    bool lone_thread, estimated;
};

static int indent_of(const struct stallmap_region *region)
{
    return (int)MIN(2 * region->depth, DEEPEST_INDENT);
}

static int count_columns(const struct summary *summary, size_t event)
{
    return (int)MAX(text_columns(printable(summary->set->events->items[event].name).text), COUNT_COLUMNS);
}

static int measure_name(const struct stallmap_region *region, void *context)
{
    struct summary *summary = context;
    int columns = indent_of(region) + (int)text_columns(printable_within(region->name, WIDEST_NAME).text);
    summary->name_columns = MAX(summary->name_columns, columns);
    return 0;
}

/* A region that one thread ran takes one line. */
static int write_text_row(const struct stallmap_region *region, void *context)
{
    struct summary *summary = context;
    if (!region->thread)
        summary->lone_thread = region->thread_count == 1;
    if (!region->thread && summary->lone_thread)
        return 0;
    bool named = !region->thread || summary->lone_thread;
    struct short_text name = printable_within(named ? region->name : "", WIDEST_NAME);
    int padding = summary->name_columns - indent_of(region) - (int)text_columns(name.text);
    fprintf(summary->out, "%*s%s%*s", indent_of(region), "", name.text, MAX(padding, 0), "");
    fprintf(summary->out, " %8s %11s %11.6f", region->thread ? phrase("%d", region->thread).text : "all",
            count_text(region->calls).text, region->seconds);
    for (size_t i = 0; i < region->event_count; i++) {
        struct stallmap_count count = region->counts[i];
        struct short_text cell =
            count.status <= STALLMAP_ESTIMATED
                ? phrase("%s%s", count.status == STALLMAP_ESTIMATED ? "~" : "", count_text(count.value).text)
                : printable(stallmap_count_status_name(count.status));
        fprintf(summary->out, "  %*s", count_columns(summary, i), cell.text);
        summary->estimated |= count.status == STALLMAP_ESTIMATED;
    }
    putc('\n', summary->out);
    return 0;
}

static int write_text(struct stallmap_regions *regions, struct summary *summary, struct stallmap_error *error)
{
    const event_list *events = summary->set->events;
    summary->name_columns = (int)strlen("region");
    TRY(stallmap_regions_visit(regions, measure_name, summary, error));
    fprintf(summary->out, "%-*s %8s %11s %11s", summary->name_columns, "region", "thread", "calls",
            "seconds");
    for (size_t i = 0; i < events->count; i++)
        fprintf(summary->out, "  %*s", count_columns(summary, i), printable(events->items[i].name).text);
    putc('\n', summary->out);
    TRY(stallmap_regions_visit(regions, write_text_row, summary, error));
    if (summary->estimated)
        fputs("~ estimated: the event took turns on a counter\n", summary->out);
    for (size_t i = 0; i < events->count; i++) {
        struct stallmap_counter_info info = {.struct_size = sizeof info};
        char note[2048];
        set_describe(summary->set, i, &info);
        if (info.note || info.user_only)
            fprintf(summary->out, "%s: %s\n", printable(info.name).text,
                    info.note ? stallmap_printable(info.note, note, sizeof note) : "user mode only");
    }
    return 0;
}

static int add_json_row(const struct stallmap_region *region, void *context)
{
    struct summary *summary = context;
    json_t *path = json_array(), *events = json_array();
    summary->path[region->depth] = region->name;
    for (unsigned i = 0; i <= region->depth; i++)
        path = append(path, json_text(summary->path[i]));
    for (size_t i = 0; i < region->event_count; i++) {
        const struct resolved_event *event = &summary->set->events->items[i];
        struct stallmap_count count = region->counts[i];
        json_t *value = count.status <= STALLMAP_ESTIMATED ? count_json(count.value) : json_null();
        events = append(events, json_pack("{so so so ss}", "name", json_text(event->name), "value", value,
                                          "unit", json_text(event->unit), "status",
                                          stallmap_count_status_name(count.status)));
    }
    summary->rows =
        append(summary->rows,
               json_pack("{so so so sI sf so}", "name", json_text(region->name), "path", path, "thread",
                         region->thread ? json_integer(region->thread) : json_null(), "calls",
                         (json_int_t)region->calls, "seconds", region->seconds, "events", events));
    return 0;
}

static int write_json(struct stallmap_regions *regions, struct summary *summary, struct stallmap_error *error)
{
    summary->rows = json_array();
    if (stallmap_regions_visit(regions, add_json_row, summary, error) < 0) {
        json_decref(summary->rows);
        return fail_memory(error);
    }
    return json_write(json_pack("{so}", "regions", summary->rows), false, summary->out, error);
}

static int write_csv_rows(const struct stallmap_region *region, void *context)
{
    struct summary *summary = context;
    struct sheet sheet = sheet_of_csv(summary->out, NULL);
    for (size_t i = 0; i < region->event_count; i++) {
        struct stallmap_count count = region->counts[i];
        sheet_text(&sheet, region->name);
        sheet_count(&sheet, region->depth);
        sheet_count_if(&sheet, region->thread, (uint64_t)region->thread);
        sheet_count(&sheet, region->calls);
        sheet_real(&sheet, "%.9f", region->seconds);
        sheet_text(&sheet, summary->set->events->items[i].name);
        sheet_count_if(&sheet, count.status <= STALLMAP_ESTIMATED, count.value);
        sheet_text(&sheet, summary->set->events->items[i].unit);
        sheet_text(&sheet, stallmap_count_status_name(count.status));
        sheet_end_row(&sheet);
    }
    return 0;
}

int stallmap_regions_write(struct stallmap_regions *regions, enum stallmap_format format, FILE *out,
                           struct stallmap_error *error)
{
    USE_C_LOCALE();
    struct summary summary = {.set = regions_events(regions), .out = out};
    switch (format) {
    case STALLMAP_FORMAT_TEXT:
        TRY(write_text(regions, &summary, error));
        break;
    case STALLMAP_FORMAT_JSON:
        return write_json(regions, &summary, error);
    case STALLMAP_FORMAT_CSV:
        fputs("region,depth,thread,calls,seconds,name,value,unit,status\n", out);
        TRY(stallmap_regions_visit(regions, write_csv_rows, &summary, error));
        break;
    default:
        return fail(error, EINVAL, "regions are written as text, JSON or CSV");
    }
    return output_finish(out, error);
}
