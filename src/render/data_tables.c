/* Tables whose rows are data: objects, fields, contended lines and cache lines. */
#include "analyze/layout.h"
#include "render/render.h"

static void put_frame(struct sheet *sheet, const struct frame *frame)
{
    sheet_text(sheet, frame ? frame->function : NULL);
    sheet_text(sheet, frame ? frame->file : NULL);
    sheet_count_if(sheet, frame && frame->line, frame ? frame->line : 0);
}

void list_objects(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {.key = "name"},          {.key = "kind"},
        {.key = "type"},          {.key = "share"},
        {.key = "samples"},       {.key = "weight"},
        {.key = "remote_share"},  {.key = "pattern"},
        {.key = "stride"},        {.key = "footprint_bytes"},
        {.key = "site_function"}, {.key = "site_file"},
        {.key = "site_line"},     {.key = "function"},
        {.key = "file"},          {.key = "line"},
        {.key = "variable"},      {.key = "allocated_bytes"},
        {.key = "blocks"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->sampled_objects && sheet_has_room(sheet); i++) {
        const struct object *object = profile->objects.items[i];
        sheet_text(sheet, object->name);
        sheet_text(sheet, stallmap_object_kind_name(object->kind));
        sheet_text(sheet, object->type ? object->type->name : NULL);
        sheet_share(sheet, share_of(profile, object->samples));
        sheet_count(sheet, object->samples.count);
        sheet_count_if(sheet, object->hardware.with_latency, object->hardware.latency);
        sheet_share(sheet, remote_share(object));
        sheet_text(sheet, pattern_name(object->behaviour.pattern));
        sheet_count_if(sheet, object->behaviour.stride, object->behaviour.stride);
        sheet_count_if(sheet, object->behaviour.footprint, object->behaviour.footprint);
        put_frame(sheet, object->site_count ? object->site : NULL);
        put_frame(sheet, object->uses->key.location->own);
        sheet_text(sheet, object->variable);
        sheet_count_if(sheet, object->blocks, object->allocated_bytes);
        sheet_count_if(sheet, object->blocks, object->blocks);
    }
}

static void put_segment(const struct stallmap_profile *profile, struct sheet *sheet,
                        const struct object *object, const struct segment *segment)
{
    if (!sheet_has_room(sheet))
        return;
    sheet_text(sheet, object->name);
    sheet_text(sheet, segment->name);
    sheet_text(sheet, segment->type);
    sheet_count(sheet, segment->offset);
    sheet_count_if(sheet, segment->size && !segment->flexible, segment->size);
    sheet_text(sheet, !segment->name ? "hole" : segment->samples.count ? "sampled" : "cold");
    sheet_share(sheet, share_of(profile, segment->samples));
    sheet_count(sheet, segment->samples.count);
    sheet_text(sheet, object->variable);
}

void list_fields(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {.key = "object"}, {.key = "field"}, {.key = "type"},    {.key = "offset"},   {.key = "size"},
        {.key = "state"},  {.key = "share"}, {.key = "samples"}, {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->sampled_objects; i++) {
        const struct object *object = profile->objects.items[i];
        bool laid_out = object->type && element_of(object->type)->member_count;
        struct arena arena = {0};
        segment_list segments = {0};
        sheet->out_of_memory |= laid_out && !lay_out(object, &arena, &segments);
        VEC_EACH (segment, &segments)
            put_segment(profile, sheet, object, segment);
        vec_free(&segments);
        arena_free(&arena);
        VEC_EACH (field, &object->fields)
            if (!laid_out)
                put_segment(
                    profile, sheet, object,
                    &(struct segment){field->name, NULL, field->offset, field->size, field->samples, false});
    }
}

void list_sharing(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {.key = "address"}, {.key = "verdict"}, {.key = "share"},    {.key = "tid"},    {.key = "object"},
        {.key = "field"},   {.key = "offset"},  {.key = "size"},     {.key = "access"}, {.key = "function"},
        {.key = "file"},    {.key = "line"},    {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    VEC_EACH (line, &profile->contended) {
        for (const struct side *side = line->sides;
             side < line->sides + line->side_count && sheet_has_room(sheet); side++) {
            sheet_hex(sheet, true, line->address);
            sheet_text(sheet, line->is_false ? "false" : "true");
            sheet_share(sheet, share_of(profile, line->samples));
            sheet_count(sheet, side->thread->tid);
            sheet_text(sheet, side->object->name);
            sheet_text(sheet, side->field);
            sheet_count(sheet, side->offset);
            sheet_count_if(sheet, side->size, side->size);
            sheet_text(sheet, side->write ? "write" : "read");
            put_frame(sheet, side->location->own);
            sheet_text(sheet, side->object->variable);
        }
    }
}

void list_lines(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5},   {"samples", "samples", 8}, {"address", "line", 18}, {"writes", "writes", 7},
        {"weight", "weight", 9}, {"hitm", "HITM", 5},       {"tid", NULL, 0},        {NULL, "thread", 7},
        {.key = "object"},       {NULL, "data", FLEXIBLE},  {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->lines.count && sheet_has_room(sheet); i++) {
        const struct cache_line *line = &profile->lines.items[i];
        sheet_share(sheet, share_of(profile, line->samples));
        sheet_count(sheet, line->samples.count);
        sheet_hex(sheet, true, line->key.number * profile->run.line_size);
        sheet_count(sheet, line->writes);
        sheet_count_if(sheet, line->object->hardware.with_latency, line->latency);
        sheet_count_if(sheet, profile->hardware.hitm, line->hitm);
        sheet_count_if(sheet, line->tid, line->tid);
        sheet_text(sheet, line->tid ? phrase("%u", line->tid).text : "several");
        sheet_object_index(sheet, line->object);
        sheet_text(sheet, line->object->name);
        sheet_text(sheet, line->object->label);
        sheet_text(sheet, line->object->variable);
    }
}

void list_nodes(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5},
        {"remote_share", "remote", 6},
        {.key = "object"},
        {NULL, "data", FLEXIBLE},
        {NULL, "first touched by", FLEXIBLE},
        {.key = "first_touch_tid"},
        {.key = "first_touch_function"},
        {.key = "first_touch_file"},
        {.key = "first_touch_line"},
        {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->sampled_objects && sheet_has_room(sheet); i++) {
        const struct object *object = profile->objects.items[i];
        const struct first_touch_key *touch = object->first_touch ? &object->first_touch->key : NULL;
        sheet_share(sheet, share_of(profile, object->samples));
        sheet_share(sheet, remote_share(object));
        sheet_text(sheet, object->name);
        sheet_text(sheet, object->label);
        sheet_text(
            sheet,
            touch ? phrase("%u  %s", touch->thread->tid,
                           location_text(touch->location, (size_t)MAX(sheet->flexible_width - 9, 0)).text)
                        .text
                  : NULL);
        sheet_count_if(sheet, touch, touch ? touch->thread->tid : 0);
        put_frame(sheet, touch ? touch->location->own : NULL);
        sheet_text(sheet, object->variable);
    }
}
