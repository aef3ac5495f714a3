/* What a dry run prints. */
#include "base/error.h"
#include "base/json_parts.h"
#include "base/sheet.h"
#include "count/set.h"

static json_t *counter_json(const struct counter_set *set, const struct counter *counter, size_t group)
{
    const struct member *member = counter->member;
    const struct perf_event_attr *attr = &member->part.attr;
    const char *name = member->event == NO_EVENT ? "slots" : set->events->items[member->event].name;
    return json_pack("{so so sI so so so so so sI}", "name", json_text(name), "pmu",
                     json_text(member->part.pmu), "type", (json_int_t)attr->type, "config",
                     json_hex(attr->config), "config1", json_hex(attr->config1), "config2",
                     json_hex(attr->config2), "thread",
                     counter->thread ? id_json(counter->thread) : json_string("command"), "cpu",
                     id_json(counter->cpu), "group", (json_int_t)group);
}

static json_t *plan_json(const struct counter_set *set)
{
    json_t *rows = json_array();
    size_t group = 0;
    VEC_EACH (counter, &set->counters) {
        group += counter->group_size > 0;
        rows = append(rows, counter_json(set, counter, group));
    }
    for (size_t i = 0; i < set->events->count; i++)
        if (set->states[i].absence)
            rows = append(rows, json_pack("{so so}", "name", json_text(set->events->items[i].name), "note",
                                          json_text(set->states[i].why)));
    return rows;
}

static const struct column columns[] = {
    {.key = "name"},    {.key = "pmu"},    {.key = "type"}, {.key = "config"}, {.key = "config1"},
    {.key = "config2"}, {.key = "thread"}, {.key = "cpu"},  {.key = "group"},  {.key = "note"}};

/* Text has the name, then KEY=VALUE for the cells that are there. */
static void write_row(const json_t *row, struct sheet *sheet)
{
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        const json_t *value = json_object_get(row, column->key);
        struct short_text digits = phrase("%lld", json_integer_value(value));
        const char *text = json_is_integer(value) ? digits.text : json_string_value(value);
        if (sheet->format == STALLMAP_FORMAT_CSV)
            sheet_text(sheet, text);
        else if (column == columns)
            fputs(text, sheet->out);
        else if (text)
            fprintf(sheet->out, "  %s=%s", column->key, text);
    }
    if (sheet->format == STALLMAP_FORMAT_TEXT)
        sheet_end_row(sheet);
}

int set_write_plan(const struct counter_set *set, enum stallmap_format format, FILE *out,
                   struct stallmap_error *error)
{
    if (format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "a plan is written as text, JSON or CSV");
    json_t *rows = plan_json(set);
    if (!rows || format == STALLMAP_FORMAT_JSON)
        return json_write(rows, false, out, error);
    struct sheet sheet = {.out = out, .format = format};
    if (format == STALLMAP_FORMAT_CSV)
        sheet_begin(&sheet, columns);
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_row(json_array_get(rows, i), &sheet);
    json_decref(rows);
    return output_finish(out, error);
}
