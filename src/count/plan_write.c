#include "count/plan_write.h"

#include "base/error.h"
#include "base/text.h"

static json_t *optional_id(int id)
{
    return id < 0 ? json_null() : json_integer(id);
}

static json_t *counter_json(const struct counter_set *set, const struct counter *counter, size_t group)
{
    const struct member *member = counter->member;
    const struct perf_event_attr *attr = &member->part.attr;
    const char *name = member->event == NO_EVENT ? "slots" : set->events->items[member->event].name;
    return json_pack("{so so sI so so so so so sI}", "name", json_text(name), "pmu",
                     json_text(member->part.pmu), "type", (json_int_t)attr->type, "config",
                     json_hex(attr->config), "config1", json_hex(attr->config1), "config2",
                     json_hex(attr->config2), "thread",
                     counter->thread ? optional_id(counter->thread) : json_string("command"), "cpu",
                     optional_id(counter->cpu), "group", (json_int_t)group);
}

static json_t *plan_json(const struct counter_set *set)
{
    json_t *rows = json_array();
    size_t group = 0;
    int failed = 0;
    VEC_EACH (counter, &set->counters) {
        group += counter->group_size > 0;
        failed |= json_array_append_new(rows, counter_json(set, counter, group));
    }
    for (size_t i = 0; i < set->events->count; i++)
        if (set->states[i].absence)
            failed |= json_array_append_new(rows, json_pack("{so so}", "name",
                                                            json_text(set->events->items[i].name), "note",
                                                            json_text(set->states[i].why)));
    if (failed)
        json_decref(rows);
    return failed ? NULL : rows;
}

static void write_row(const json_t *row, const char *const *keys, bool as_csv, FILE *out)
{
    for (const char *const *key = keys; *key; key++) {
        const json_t *value = json_object_get(row, *key);
        if (key != keys && as_csv)
            putc(',', out);
        else if (key != keys && value && !json_is_null(value))
            fprintf(out, "  %s=", *key);
        if (json_is_integer(value))
            fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_string(value) && as_csv)
            csv_write_text(out, json_string_value(value));
        else if (json_is_string(value))
            fputs(json_string_value(value), out);
    }
    putc('\n', out);
}

int set_write_plan(const struct counter_set *set, enum stallmap_format format, FILE *out,
                   struct stallmap_error *error)
{
    static const char *const keys[] = {"name",   "pmu", "type",  "config", "config1", "config2",
                                       "thread", "cpu", "group", "note",   NULL};
    if (format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "a plan is written as text, JSON or CSV");
    json_t *rows = plan_json(set);
    if (!rows || format == STALLMAP_FORMAT_JSON)
        return json_write(rows, false, out, error);
    for (const char *const *key = keys; format == STALLMAP_FORMAT_CSV && *key; key++)
        fprintf(out, "%s%c", *key, key[1] ? ',' : '\n');
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_row(json_array_get(rows, i), keys, format == STALLMAP_FORMAT_CSV, out);
    json_decref(rows);
    return output_finish(out, error);
}
