/* An object's layout and heat map, as the page wants them. */
#include "analyze/heat_map.h"
#include "analyze/layout.h"
#include "render/html/html.h"

#include <math.h>

/* A cell is one character from '?' to '~', which counts up by the square root of its share of the peak. */
enum { COLD_CELL = '?', HEAT_STEPS = 63 };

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
    for (const struct heat_band *band = map->bands; band < map->bands + map->band_count; band++)
        bands = append(bands,
                       json_pack("{so so}", "start", json_hex(band->start), "rows", count_json(band->rows)));
    return json_pack("{so sb sf so so so}", "points", count_json(map->points), "by_breakpoint",
                     map->by_breakpoint, "peak", peak, "row_bytes", count_json(map->row_bytes), "bands",
                     bands, "rows", rows);
}

static json_t *segment_json(const struct segment *segment)
{
    return json_pack("{so so so so so}", "name", json_text(segment->name), "type", json_text(segment->type),
                     "offset", count_json(segment->offset), "size", count_json(segment->size), "samples",
                     count_json(segment->samples.count));
}

/* In a struct of more than `most` segments, each run of cold ones becomes one. */
static json_t *segments_json(const segment_list *segments, size_t most)
{
    json_t *list = json_array();
    for (size_t first = 0, end; first < segments->count; first = end) {
        struct segment run = segments->items[first];
        size_t fields = run.name != NULL;
        for (end = first + 1; segments->count > most && !run.samples.count && end < segments->count &&
                              !segments->items[end].samples.count;
             end++) {
            run.size += segments->items[end].size;
            fields += segments->items[end].name != NULL;
        }
        struct short_text name = phrase("(%zu cold field%s)", fields, fields == 1 ? "" : "s");
        run.name = end > first + 1 ? name.text : run.name;
        run.type = end > first + 1 ? NULL : run.type;
        list = append(list, segment_json(&run));
    }
    return list;
}

static json_t *layout_json(const struct object *object, size_t most_segments)
{
    const struct type *element = object->type ? element_of(object->type) : NULL;
    if (!element || !element->member_count)
        return json_null();
    struct arena arena = {0};
    segment_list segments = {0};
    json_t *layout =
        lay_out(object, &arena, &segments)
            ? json_pack("{so so so}", "name", json_text(element->name), "size", count_json(element->size),
                        "segments", segments_json(&segments, most_segments))
            : NULL;
    vec_free(&segments);
    arena_free(&arena);
    return layout;
}

static json_t *words_json(const struct stallmap_profile *profile, const struct object *object)
{
    return json_pack("{so so so}", "type", object->type ? json_text(type_text(object).text) : json_null(),
                     "behaviour", json_text(behaviour_text(profile, &object->behaviour).text), "mean_latency",
                     json_measure(mean_latency(object)));
}

bool html_describe_objects(const struct stallmap_profile *profile, json_t *objects,
                           const struct html_limits *limits)
{
    AUTO_FREE struct heat_map *map = malloc(sizeof *map);
    uint64_t duration = heat_map_duration(profile);
    bool fits = map;
    for (size_t i = 0; fits && i < json_array_size(objects); i++) {
        const struct object *object = profile->objects.items[i];
        json_t *item = json_array_get(objects, i), *code = json_object_get(item, "code");
        json_t *more = with(words_json(profile, object),
                            json_pack("{so si}", "layout", layout_json(object, limits->segments),
                                      "cache_level", cache_level_for(profile, object->behaviour.footprint)));
        if (i < limits->heat_maps)
            more =
                with(more, heat_map_of(object, duration, map) ? json_pack("{so}", "heat", heat_map_json(map))
                                                              : NULL);
        fits = json_object_update_new(item, more) == 0;
        for (size_t n = 0; fits && n < json_array_size(code); n++) {
            json_object_del(json_array_get(code, n), "frames");
            fits =
                json_object_set_new(json_array_get(code, n), "behaviour",
                                    json_text(behaviour_text(profile, &object->uses[n].behaviour).text)) == 0;
        }
    }
    return fits;
}

json_t *html_brief_objects(const struct stallmap_profile *profile, size_t first, size_t most)
{
    json_t *list = json_array();
    for (size_t i = first; i < profile->sampled_objects && i - first < most; i++) {
        const struct object *object = profile->objects.items[i];
        list = append(list,
                      json_pack("[o s o o]", json_text(object->name), stallmap_object_kind_name(object->kind),
                                object->type ? json_text(type_text(object).text) : json_null(),
                                count_json(object->samples.count)));
    }
    return list;
}
