/* The list of events as text, JSON and CSV. */
#include "base/json_parts.h"
#include "base/sheet.h"
#include "events/resolver.h"

#include <inttypes.h>

enum { WIDTH = 80, INDENT = 4 };

struct list_writer {
    FILE *out;
    bool detailed;
    size_t count;
    json_t *array;
};

static void write_traits(FILE *out, const struct stallmap_event_info *info)
{
    fprintf(out, "[%s", info->is_metric ? "metric" : printable(info->pmu).text);
    fprintf(out, ", %s%s%s%s]\n", info->source, info->precise ? ", precise" : "",
            info->data_address ? ", address" : "", info->deprecated ? ", deprecated" : "");
}

static void write_details(FILE *out, const struct stallmap_event_info *info)
{
    const char *const labelled[][2] = {
        {"counters", info->counters}, {"unit", info->unit}, {"groups", info->groups}};
    if (info->definition)
        write_wrapped(out, info->definition, 0, INDENT, WIDTH);
    int written = 0;
    for (size_t i = 0; i < COUNT_OF(labelled); i++)
        if (labelled[i][1])
            written += fprintf(out, "%s%s: %s", written ? "  " : "    ", labelled[i][0],
                               printable(labelled[i][1]).text);
    if (info->default_period)
        written += fprintf(out, "%speriod: %" PRIu64, written ? "  " : "    ", info->default_period);
    if (written)
        putc('\n', out);
}

static int write_text(const struct stallmap_event_info *info, void *context)
{
    struct list_writer *writer = context;
    writer->count++;
    fprintf(writer->out, "%-44s ", printable(info->name).text);
    write_traits(writer->out, info);
    if (writer->detailed && info->description)
        write_wrapped(writer->out, info->description, 0, INDENT, WIDTH);
    if (writer->detailed)
        write_details(writer->out, info);
    for (size_t i = 0; i < info->unit_mask_count; i++) {
        const struct stallmap_unit_mask *mask = &info->unit_masks[i];
        fprintf(writer->out, "    :%s%s%s\n", mask->name, mask->is_default ? " [default]" : "",
                mask->precise ? " [precise]" : "");
        if (writer->detailed && mask->description)
            write_wrapped(writer->out, mask->description, 0, 2 * (size_t)INDENT, WIDTH);
    }
    return 0;
}

static int write_json(const struct stallmap_event_info *info, void *context)
{
    struct list_writer *writer = context;
    json_t *masks = json_array();
    for (size_t i = 0; i < info->unit_mask_count; i++) {
        const struct stallmap_unit_mask *mask = &info->unit_masks[i];
        masks = append(masks, json_pack("{so so sb sb}", "name", json_text(mask->name), "description",
                                        json_text(mask->description), "default", mask->is_default, "precise",
                                        mask->precise));
    }
    json_t *period = info->default_period ? json_integer((json_int_t)info->default_period) : json_null();
    json_t *entry =
        json_pack("{so ss so ss so so so so so so sb sb sb so}", "name", json_text(info->name), "kind",
                  info->is_metric ? "metric" : "event", "pmu", json_text(info->pmu), "source", info->source,
                  "description", json_text(info->description), "definition", json_text(info->definition),
                  "unit", json_text(info->unit), "counters", json_text(info->counters), "groups",
                  json_text(info->groups), "period", period, "precise", info->precise, "data_address",
                  info->data_address, "deprecated", info->deprecated, "unit_masks", masks);
    writer->array = append(writer->array, entry);
    return 0;
}

static void write_row(FILE *out, const struct stallmap_event_info *info,
                      const struct stallmap_unit_mask *mask)
{
    const char *const cells[] = {info->name,
                                 mask ? mask->name : NULL,
                                 info->is_metric ? "metric" : "event",
                                 info->pmu,
                                 info->source,
                                 info->definition,
                                 info->counters,
                                 mask && mask->is_default ? "yes" : NULL,
                                 (mask ? mask->precise : info->precise) ? "yes" : NULL,
                                 mask ? mask->description : info->description};
    struct sheet sheet = sheet_of_csv(out, NULL);
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        sheet_text(&sheet, cells[i]);
    sheet_end_row(&sheet);
}

static int write_csv(const struct stallmap_event_info *info, void *context)
{
    struct list_writer *writer = context;
    write_row(writer->out, info, NULL);
    for (size_t i = 0; i < info->unit_mask_count; i++)
        write_row(writer->out, info, &info->unit_masks[i]);
    return 0;
}

int stallmap_events_write_list(struct stallmap_events *events, const char *pattern,
                               enum stallmap_format format, FILE *out, struct stallmap_error *error)
{
    struct list_writer writer = {.out = out, .detailed = pattern};
    if (format == STALLMAP_FORMAT_JSON) {
        writer.array = json_array();
        int status = stallmap_events_list(events, pattern, write_json, &writer, error);
        if (status == 0)
            return json_write(writer.array, false, out, error);
        json_decref(writer.array);
        return status;
    }
    if (format != STALLMAP_FORMAT_TEXT && format != STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "events are listed as text, JSON or CSV");
    if (format == STALLMAP_FORMAT_CSV)
        fputs("name,unit_mask,kind,pmu,source,definition,counters,default,precise,description\n", out);
    TRY(stallmap_events_list(events, pattern, format == STALLMAP_FORMAT_CSV ? write_csv : write_text, &writer,
                             error));
    if (format == STALLMAP_FORMAT_TEXT && pattern && !writer.count)
        return fail_unknown_event(events, pattern, error);
    return output_finish(out, error);
}
