/* Objects and their groups, as the page wants them. */
#include "analyze/hardware.h"
#include "analyze/heat_map.h"
#include "analyze/layout.h"
#include "render/html/html.h"

/* A cell is one character from '?' to '~', which counts up by the square root of its share of the peak. */
enum { COLD_CELL = '?', HEAT_STEPS = 63 };
enum { KEYWORDS_MAX = 16 };

static json_t *heat_map_json(const struct heat_map *map)
{
    if (!map->points)
        return json_null();
    double peak = 0;
    for (size_t row = 0; row < map->rows; row++)
        for (size_t column = 0; column < map->columns; column++)
            peak = MAX(peak, map->samples[row][column]);
    json_t *rows = json_array(), *bands = json_array();
    for (size_t row = 0; row < map->rows; row++) {
        char cells[HEAT_COLUMNS_MAX];
        for (size_t column = 0; column < map->columns; column++)
            cells[column] =
                (char)(COLD_CELL + (int)ceil(HEAT_STEPS * sqrt(map->samples[row][column] / peak)));
        rows = append(rows, json_stringn(cells, map->columns));
    }
    ARRAY_EACH (band, map->bands, map->band_count)
        bands =
            append(bands, JSON_OBJECT({"start", json_hex(band->start)}, {"rows", count_json(band->rows)}));
    return JSON_OBJECT({"points", count_json(map->points)},
                       {"by_breakpoint", json_boolean(map->by_breakpoint)}, {"peak", json_real(peak)},
                       {"row_bytes", count_json(map->row_bytes)}, {"bands", bands}, {"rows", rows});
}

static json_t *unless_empty(struct short_text words)
{
    return json_text(*words.text ? words.text : NULL);
}

static json_t *segment_json(const struct stallmap_profile *profile, const struct object *object,
                            const struct segment *segment)
{
    double share = 0;
    const struct field *hottest = hottest_field_in(object, segment);
    VEC_EACH (field, &object->fields)
        if (hottest && is_field_within(object, field, segment->offset, segment->size))
            share += field_time_share(profile, object, field);
    return JSON_OBJECT({"name", json_text(segment->name)}, {"type", json_text(segment->type)},
                       {"offset", count_json(segment->offset)}, {"size", count_json(segment->size)},
                       {"flexible", json_boolean(segment->flexible)},
                       {"samples", count_json(segment->samples.count)}, {"share", json_real(share)},
                       {"latency", unless_empty(data_source_text(hottest ? hottest->hardware : NULL))});
}

static json_t *cold_run_json(const struct stallmap_profile *profile, const struct object *object,
                             const struct segment *segments, size_t count)
{
    json_t *names = json_array();
    uint64_t size = 0;
    ARRAY_EACH (segment, segments, count) {
        size += segment->size;
        if (segment->name)
            names = append(names, json_text(segment->name));
    }
    size_t fields = json_array_size(names);
    struct short_text name = phrase("(%zu cold field%s)", fields, fields == 1 ? "" : "s");
    struct segment run = {name.text, .offset = segments->offset, .size = size};
    return with_key(segment_json(profile, object, &run), "names", names);
}

/* In a struct of more than `most` segments, each run of cold ones becomes one, which lists their names. */
static json_t *segments_json(const struct stallmap_profile *profile, const struct object *object,
                             const segment_list *segments, size_t most)
{
    json_t *list = json_array();
    for (size_t at = 0, cold; at < segments->count; at += MAX(cold, 1)) {
        const struct segment *first = &segments->items[at];
        for (cold = 0; segments->count > most && at + cold < segments->count && !first[cold].samples.count;)
            cold++;
        list = append(list, cold > 1 ? cold_run_json(profile, object, first, cold)
                                     : segment_json(profile, object, first));
    }
    return list;
}

static json_t *layout_json(const struct stallmap_profile *profile, const struct object *object,
                           size_t most_segments)
{
    if (!struct_of(object))
        return json_null();
    struct layout layout;
    json_t *item = NULL;
    if (lay_out(object, &layout))
        item =
            JSON_OBJECT({"name", json_text(layout.element->name)}, {"size", count_json(layout.element->size)},
                        {"segments", segments_json(profile, object, &layout.segments, most_segments)});
    layout_free(&layout);
    return item;
}

static json_t *type_json(const struct object *object)
{
    return object->type ? json_text(type_text(object).text) : json_null();
}

static json_t *hottest_json(const struct location *location)
{
    return location ? with_key(frame_json(location->own), "inside", json_text(location->inside))
                    : json_null();
}

/* What the text summary says of a group, in the same words. */
static json_t *summary_json(const struct stallmap_profile *profile, const struct object_group *group)
{
    const struct object *first = group->objects[0];
    bool located = profile->time.faults_located;
    struct short_text source = only_hits(profile, &first->hardware, &group->behaviour)
                                   ? pattern_column_text(profile, group)
                                   : data_source_text(&first->hardware);
    struct short_text behaviour = kernel_work_text(profile, group);
    if (!*behaviour.text)
        behaviour =
            *source.text ? behaviour_text(profile, &group->behaviour) : pattern_column_text(profile, group);
    return JSON_OBJECT({"share", json_real(time_share(profile, group->weight))},
                       {"kernel_share", json_real(time_share(profile, group->kernel_weight))},
                       {"approximate", json_boolean(has_rough_time(profile, first))},
                       {"behaviour", json_text(behaviour.text)}, {"latency", unless_empty(source)},
                       {"mean_latency", json_measure(mean_latency(&first->hardware))},
                       {"size", unless_empty(blocks_text(group))}, {"held_bytes", unless_zero(group->bytes)},
                       {"page_faults", count_if(located, group->faults)},
                       {"repeated_page_faults", count_if(located, group->repeated_faults)},
                       {"hottest", hottest_json(first->hottest)});
}

/* For the search: the library functions that were inlined where it is used, such as std::vector's. */
static json_t *keywords_json(const struct object *object)
{
    const char *found[KEYWORDS_MAX];
    size_t count = 0;
    json_t *keywords = json_array();
    ARRAY_EACH (use, object->uses, object->use_count) {
        const struct location *location = use->key.location;
        ARRAY_EACH (frame, location->frames, location->frame_count) {
            size_t at = 0;
            while (at < count && found[at] != frame->function)
                at++;
            if (frame != location->own && at == count && count < KEYWORDS_MAX)
                keywords =
                    append(keywords, json_text(printable_within(found[count++] = frame->function, 80).text));
        }
    }
    return keywords;
}

static json_t *level_shares_json(const struct hardware_sums *hardware)
{
    json_t *shares = json_object();
    for (size_t level = STALLMAP_LEVEL_L1; level < LEVELS; level++)
        if (hardware->by_level[level].count)
            shares = with_key(shares, stallmap_level_name((enum stallmap_level)level),
                              json_real(fraction_of(hardware->samples, hardware->by_level[level])));
    return shares;
}

static json_t *details_json(const struct stallmap_profile *profile, struct object *object,
                            size_t most_segments)
{
    const struct object_group alone = group_of(profile, GROUP_OF_ONE, &object, 1);
    json_t *speed =
        json_text(object->bytes_per_second > 0 ? speed_text(object->bytes_per_second).text : NULL);
    return with(
        summary_json(profile, &alone),
        JSON_OBJECT({"label", json_text(object->label)},
                    {"imbalance", json_measure(per_input_of(profile, object).imbalance)},
                    {"type", type_json(object)}, {"speed", speed}, {"keywords", keywords_json(object)},
                    {"level_shares", level_shares_json(&object->hardware)},
                    {"layout", layout_json(profile, object, most_segments)},
                    {"cache_level", json_integer(cache_level_for(profile, object->behaviour.footprint))}));
}

/* The JSON report's shares are of samples in user mode. The page's are of all CPU time. */
static bool describe_parts(const struct stallmap_profile *profile, const struct object *object, json_t *item)
{
    size_t i;
    json_t *row;
    bool fits = true;
    json_array_foreach (json_object_get(item, "fields"), i, row) {
        const struct field *field = &object->fields.items[i];
        fits &= json_object_update_new(
                    row, JSON_OBJECT({"share", json_real(field_time_share(profile, object, field))},
                                     {"latency", unless_empty(data_source_text(field->hardware))})) == 0;
    }
    json_array_foreach (json_object_get(item, "code"), i, row) {
        const struct use *use = &object->uses[i];
        json_object_del(row, "frames");
        fits &=
            json_object_update_new(
                row, JSON_OBJECT({"share", json_real(cost_share(profile, object, use->samples))},
                                 {"behaviour", json_text(behaviour_text(profile, &use->behaviour).text)})) ==
            0;
    }
    return fits;
}

bool html_describe_objects(const struct stallmap_profile *profile, json_t *objects,
                           const struct html_limits *limits)
{
    AUTO_FREE struct heat_map *map = malloc(sizeof *map);
    uint64_t duration = heat_map_duration(profile);
    bool fits = map;
    for (size_t i = 0; fits && i < json_array_size(objects); i++) {
        struct object *object = profile->objects.items[i];
        json_t *item = json_array_get(objects, i), *more = details_json(profile, object, limits->segments);
        if (i < limits->heat_maps)
            more = with_key(more, "heat", heat_map_of(object, duration, map) ? heat_map_json(map) : NULL);
        fits = json_object_update_new(item, more) == 0 && describe_parts(profile, object, item);
    }
    return fits;
}

json_t *html_brief_objects(const struct stallmap_profile *profile, size_t first, size_t most)
{
    json_t *list = json_array();
    for (size_t i = first; i < profile->listed_objects && i - first < most; i++) {
        const struct object *object = profile->objects.items[i];
        list = append(list, json_pack("[o s o f]", json_text(object->label),
                                      stallmap_object_kind_name(object->kind), type_json(object),
                                      time_share(profile, object->weight)));
    }
    return list;
}

json_t *html_groups(const struct stallmap_profile *profile, size_t objects)
{
    enum { NAME_COLUMNS = 64 };
    json_t *list = json_array();
    VEC_EACH (group, &profile->groups) {
        if (group->count < 2 || group->objects[0]->position >= objects)
            continue;

        list = append(list, with(summary_json(profile, group),
                                 JSON_OBJECT({"name", json_text(group_text(group, NAME_COLUMNS).text)},
                                             {"reason", json_text(group_kind_name(group->kind))},
                                             {"count", count_json(group->count)},
                                             {"objects", members_json(group, objects)})));
    }
    return list;
}
