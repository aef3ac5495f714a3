/* What the page shows: the JSON report cut to size, with the tables of the other views. */
#include "analyze/hardware.h"
#include "analyze/heat_map.h"
#include "analyze/proposals.h"
#include "render/html/html.h"

#include <stallmap/mesh.h>

enum { TEXT_MAX = 600, SIDES_MAX = 256 };

static void keep_first(json_t *list, size_t most)
{
    while (json_array_size(list) > most)
        json_array_remove(list, json_array_size(list) - 1);
}

/* Templates make names of many kilobytes. Paths stay whole, since they lead to the source. */
static void shorten_names(json_t *value)
{
    const char *key;
    size_t index;
    json_t *member;
    if (json_string_length(value) > TEXT_MAX) {
        char shortened[TEXT_MAX];
        stallmap_printable(json_string_value(value), shortened, sizeof shortened - strlen("…"));
        memcpy(shortened + strlen(shortened), "…", sizeof "…");
        json_string_set(value, shortened);
    }
    json_array_foreach (value, index, member)
        shorten_names(member);
    json_object_foreach (value, key, member)
        if (strcmp(key, "file") != 0)
            shorten_names(member);
}

/* Names are not unique, so links go by position. Null for an object that has no page. */
static json_t *link_json(const struct stallmap_profile *profile, const struct object *object,
                         const struct html_limits *limits)
{
    return object && object->position < MIN(profile->listed_objects, limits->objects)
               ? count_json(object->position)
               : json_null();
}

static bool describe_line(const struct stallmap_profile *profile, const struct contended_line *line,
                          json_t *item, const struct html_limits *limits)
{
    json_t *accesses = json_object_get(item, "accesses");
    keep_first(accesses, MIN(limits->rows, SIDES_MAX));
    for (size_t i = 0; i < json_array_size(accesses); i++) {
        const struct side *side = &line->sides[i];
        if (json_object_update_new(json_array_get(accesses, i),
                                   JSON_OBJECT({"label", json_text(side_text(side).text)},
                                               {"thread", json_text(side->thread->name)},
                                               {"link", link_json(profile, side->object, limits)})) != 0)
            return false;
    }
    return json_object_update_new(
               item,
               JSON_OBJECT({"share", json_real(cost_share(profile, line->sides->object, line->samples))},
                           {"threads", count_json(line->thread_count)},
                           {"all_accesses", count_json(line->side_count)})) == 0;
}

static bool describe_findings(const struct stallmap_profile *profile, json_t *report,
                              const struct html_limits *limits)
{
    json_t *lines = json_object_get(report, "sharing"), *advice = json_object_get(report, "advice");
    keep_first(lines, limits->contended_lines);
    keep_first(json_object_get(report, "thread_pairs"), limits->rows);
    keep_first(json_object_get(report, "files"), limits->brief_objects);
    bool fits = true;
    for (size_t i = 0; fits && i < json_array_size(lines); i++)
        fits = describe_line(profile, &profile->contended.items[i], json_array_get(lines, i), limits);
    for (size_t i = 0; fits && i < json_array_size(advice); i++) {
        const struct advice *each = &profile->advice.items[i];
        bool of_group = each->kind == ADVICE_PAGE_FAULTS
                            ? each->object->group->kind == GROUP_SCRATCH
                            : each->kind == ADVICE_SCATTERED && each->walk.others;
        fits = json_object_update_new(json_array_get(advice, i),
                                      JSON_OBJECT({"link", link_json(profile, each->object, limits)},
                                                  {"of_group", json_boolean(of_group)})) == 0;
    }
    return fits && json_object_set_new(report, "uneven",
                                       link_json(profile, most_uneven_object(profile), limits)) == 0;
}

static json_t *table_json(const struct stallmap_profile *profile,
                          void (*list)(const struct stallmap_profile *, struct sheet *), size_t most)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    struct sheet sheet = {
        .out = open_memstream(&text, &size), .format = STALLMAP_FORMAT_JSON, .row_limit = most};
    if (!sheet.out)
        return NULL;
    putc('[', sheet.out);
    list(profile, &sheet);
    putc(']', sheet.out);
    return fclose(sheet.out) == 0 && !sheet.out_of_memory ? json_loadb(text, size, 0, NULL) : NULL;
}

static json_t *tables_json(const struct stallmap_profile *profile, size_t most)
{
    return JSON_OBJECT(
        {"code", table_json(profile, list_code, most)},
        {"threads", table_json(profile, list_sampled_threads, most)},
        {"lines", table_json(profile, list_lines, most)}, {"levels", table_json(profile, list_levels, most)},
        {"latencies", table_json(profile, list_latencies, most)},
        {"tlb", table_json(profile, list_tlb, most)}, {"fetches", table_json(profile, list_fetches, most)});
}

static json_t *mesh_json(const struct stallmap_mesh *mesh)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    struct stallmap_mesh_view view = {.struct_size = sizeof view, .format = STALLMAP_FORMAT_JSON};
    bool written = out && stallmap_mesh_write(mesh, &view, out, NULL) == 0;
    return out && fclose(out) == 0 && written ? json_loadb(text, size, 0, NULL) : NULL;
}

static json_t *counts_json(const struct stallmap_profile *profile)
{
    return JSON_OBJECT(
        {"proposals", count_json(count_proposals(profile))}, {"objects", count_json(profile->listed_objects)},
        {"sharing", count_json(profile->contended.count)}, {"thread_pairs", count_json(profile->pairs.count)},
        {"threads", count_json(profile->listed_threads)}, {"files", count_json(profile->inputs.count)},
        {"without_address", count_json(profile->by_finding[FINDING_NO_ADDRESS].count)},
        {"line_undercount", count_json(profile->line_undercount)});
}

static json_t *division_json(const struct stallmap_profile *profile)
{
    const struct time_division *time = &profile->time;
    json_t *parts = json_object();
    for (enum time_part part = 0; part < TIME_PARTS; part++)
        parts = with_key(parts, time_part_name(part), json_real(time_share(profile, time->parts[part])));
    double objects = 0, kernel = 0;
    VEC_EACH (object, &profile->objects) {
        objects += (*object)->weight;
        kernel += (*object)->kernel_weight;
    }
    struct short_text speed =
        phrase("%s to one thread, %s to all", speed_text((double)profile->run.bandwidth_of_one).text,
               speed_text((double)profile->run.bandwidth_of_all).text);
    return JSON_OBJECT({"division", parts}, {"share_noun", json_text(share_noun(profile))},
                       {"sampled_share", json_real(time_share(profile, profile->samples.weight))},
                       {"objects_share", json_real(time_share(profile, objects))},
                       {"objects_kernel_share", json_real(time_share(profile, kernel))},
                       {"memory_speed", json_text(profile->run.bandwidth_of_one ? speed.text : NULL)});
}

json_t *html_document(const struct stallmap_profile *profile, const struct stallmap_report_options *options,
                      const struct html_limits *limits)
{
    json_auto_t *report = report_json(&(struct page){
        profile, .rows = limits->objects, .hides_source = options->flags & STALLMAP_REPORT_NO_SOURCE});
    if (!report || !html_describe_objects(profile, json_object_get(report, "objects"), limits) ||
        !describe_findings(profile, report, limits))
        return NULL;
    json_t *document = with(
        with(json_incref(report), tables_json(profile, limits->rows)),
        JSON_OBJECT({"version", json_text(stallmap_version())},
                    {"view", json_text(stallmap_view_name(options->view))},
                    {"heat_seconds", json_real(seconds_in(heat_map_duration(profile)))},
                    {"counts", counts_json(profile)},
                    {"brief_objects", html_brief_objects(profile, limits->objects, limits->brief_objects)},
                    {"mesh", options->mesh ? mesh_json(options->mesh) : json_null()}));
    size_t objects = json_array_size(json_object_get(document, "objects")) +
                     json_array_size(json_object_get(document, "brief_objects"));
    document = with(with(document, division_json(profile)),
                    JSON_OBJECT({"groups", html_groups(profile, objects)},
                                {"stacks", html_stacks(profile, objects, limits->calls)}));
    shorten_names(document);
    json_t *sources = options->flags & STALLMAP_REPORT_NO_SOURCE
                          ? json_null()
                          : html_sources(profile, options->source_folder, document, limits->source_bytes);
    return with_key(document, "sources", sources);
}
