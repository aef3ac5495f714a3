/* Draws each hot struct across its cache lines, and says how each instruction moves through it. */
#include "analyze/hardware.h"
#include "analyze/layout.h"
#include "render/render.h"

#include <inttypes.h>

enum {
    USUAL_OBJECTS = 4,
    CELLS = 64,
    LINES_DRAWN_MAX = 16,
    COLD_ROWS_MAX = 12,
    USES_MAX = 4,
    OFFSETS_MAX = 8,
    NAME_WIDTH = 28
};
#define SHARE_MIN 0.01

static char heat_mark(const struct object *object, const struct segment *segment)
{
    if (!segment->name)
        return '_';
    double part = fraction_of(object->samples, segment->samples);
    size_t heat = (size_t)(part > 0) + (part >= HOT_FIELD) + (part >= 0.25);
    return ".-+#"[heat];
}

static void draw_lines(const struct page *page, const struct object *object, const segment_list *segments,
                       uint64_t size)
{
    uint64_t line_size = page->profile->run.line_size, cell_size = MAX(line_size / CELLS, 1), drawn = 0,
             next = 0;
    VEC_EACH (first, segments) {
        /* Of a long array or hole, only the first lines. */
        uint64_t last =
            MIN((first->offset + MAX(first->size, 1) - 1) / line_size, first->offset / line_size + 3);
        if (size > LINES_DRAWN_MAX * line_size && !first->samples.count)
            continue;
        for (uint64_t line = MAX(next, first->offset / line_size); line <= last && drawn++ < LINES_DRAWN_MAX;
             next = ++line) {
            char cells[CELLS + 1] = "";
            const struct segment *segment = first, *end = segments->items + segments->count;
            while (segment > segments->items && segment->offset > line * line_size)
                segment--;
            for (uint64_t cell = 0, at = line * line_size; cell < line_size / cell_size && at < size;
                 cell++, at += cell_size) {
                while (segment + 1 < end && segment->offset + segment->size <= at)
                    segment++;
                cells[cell] = heat_mark(object, segment);
            }
            fprintf(page->out, "  %+6" PRId64 " |%s|\n", (int64_t)(line * line_size), cells);
        }
    }
}

static double field_share(const struct stallmap_profile *profile, const struct object *object,
                          const struct field *field)
{
    return ranking_share(profile, object, object->samples) * field_part(profile, object, field);
}

static void draw_segment(const struct page *page, const struct object *object, const struct segment *segment)
{
    const struct field *field = hottest_field_in(object, segment);
    double share = field && field->samples.count == segment->samples.count
                       ? field_share(page->profile, object, field)
                       : ranking_share(page->profile, object, segment->samples);
    fprintf(page->out, "  %6" PRIu64 " %6s ", segment->offset,
            segment->flexible ? "open" : phrase("%" PRIu64, segment->size).text);
    if (!segment->name) {
        fprintf(page->out, "%6s  (hole)\n", "");
        return;
    }
    fprintf(page->out, "%6s  ", segment->samples.count ? percent_text(share).text : "cold");
    put_padded(page->out, segment->name, NAME_WIDTH);
    size_t room = page->columns - NAME_WIDTH - 26;
    struct short_text source = data_source_text(field ? field->hardware : NULL),
                      both = phrase("%s  (%s)", printable_within(segment->type, room / 3).text, source.text);
    fprintf(page->out, "  %s\n", printable_within(*source.text ? both.text : segment->type, room).text);
}

static void draw_segments(const struct page *page, const struct object *object, const segment_list *segments)
{
    uint64_t sampled = 0, holes = 0, cold = 0, cold_rows = 0;
    fprintf(page->out, "  %6s %6s %6s  field\n", "offset", "size", share_title(page->profile));
    VEC_EACH (segment, segments) {
        uint64_t *bytes = !segment->name ? &holes : segment->samples.count ? &sampled : &cold;
        *bytes += segment->flexible ? 0 : segment->size;
        if (segment->samples.count || ++cold_rows <= COLD_ROWS_MAX || page->rows)
            draw_segment(page, object, segment);
    }
    fprintf(page->out,
            "  %" PRIu64 " bytes hot, %" PRIu64 " seldom sampled, %" PRIu64 " cold, %" PRIu64 " in holes%s\n",
            object->hot_bytes, sampled - MIN(sampled, object->hot_bytes), cold, holes,
            cold_rows > COLD_ROWS_MAX && !page->rows ? "; --top N lists every cold field" : "");
}

static bool draw_layout(const struct page *page, const struct object *object)
{
    struct layout layout;
    bool fits = lay_out(object, &layout);
    if (fits) {
        fprintf(page->out, "  %s, %" PRIu64 " bytes:   # hot  + warm  - sampled  . cold  _ hole\n",
                printable_within(layout.element->name, page->columns - 56).text, layout.element->size);
        draw_lines(page, object, &layout.segments, layout.element->size);
        draw_segments(page, object, &layout.segments);
    }
    layout_free(&layout);
    return fits;
}

static void put_footprint(const struct page *page, const struct object *object)
{
    const struct stallmap_profile *profile = page->profile;
    uint64_t footprint = object->behaviour.footprint;
    if (!footprint)
        return;
    int level = cache_level_for(profile, footprint), compared = MIN(level, 3);
    while (compared > 1 && !profile->run.cache_sizes[compared - 1])
        compared--;
    fprintf(page->out, "  Footprint about %s", size_text(footprint).text);
    if (level)
        fprintf(page->out, ", %s L%d (%s)", level > 3 ? "beyond" : "within", compared,
                size_text(profile->run.cache_sizes[compared - 1]).text);
    if (object->huge_bytes)
        fprintf(page->out, "; huge pages back %s of its mapping", percent_text(huge_page_share(object)).text);
    fputs(object->resident_bytes && !object->huge_bytes ? "; no huge pages.\n" : ".\n", page->out);
}

static void put_hardware(const struct page *page, const struct hardware_sums *sums)
{
    struct short_text source = data_source_text(sums);
    if (!*source.text)
        return;
    fprintf(page->out, "  Waits mostly for %s", source.text);
    if (sums->by_tlb[STALLMAP_TLB_MISS].count)
        fprintf(page->out, "; %s of its accesses miss the TLB",
                percent_text(fraction_of(sums->samples, sums->by_tlb[STALLMAP_TLB_MISS])).text);
    if (sums->hitm)
        fprintf(page->out, "; %s HITM", count_text(sums->hitm).text);
    fprintf(page->out, " (%s).\n", counted(sums->samples.count, "hardware sample").text);
}

static void draw_uses(const struct page *page, const struct object *object)
{
    for (const struct use *use = object->uses;
         use < object->uses + MIN(object->use_count, USES_MAX) && use->samples.count; use++) {
        const struct location *location = use->key.location;
        fprintf(page->out, "  %6s  ", percent_text(ranking_share(page->profile, object, use->samples)).text);
        put_padded(page->out, location_text(location, 32).text, 32);
        fputs("  ", page->out);
        put_padded(page->out, behaviour_text(page->profile, &use->behaviour).text, 24);
        fprintf(page->out, "  %s\n",
                printable_within(location->instruction ?: "", MAX(page->columns, 80) - 70).text);
    }
}

static bool draw_object(const struct page *page, const struct object *object)
{
    fprintf(page->out, "%s  %s\n", percent_text(ranking_share(page->profile, object, object->samples)).text,
            object_text(page->profile, object, page->columns - 6).text);
    for (size_t i = 0; i < object->site_count; i++)
        fprintf(page->out, "  %s %s  %s\n", i ? "  called from" : "Allocated in ",
                printable_within(object->site[i].function, page->columns / 2).text,
                source_text(&object->site[i]).text);
    struct short_text source = allocating_line(page, object);
    if (*source.text)
        fprintf(page->out, "  Source: %s\n", printable_within(source.text, page->columns - 16).text);
    if (object->blocks)
        fprintf(page->out, "  Holds up to %s, in %s.\n", size_text(object->allocated_bytes).text,
                counted(object->blocks, "block").text);
    put_footprint(page, object);
    put_hardware(page, &object->hardware);
    draw_uses(page, object);
    if (struct_of(object))
        return draw_layout(page, object);
    for (size_t i = 0; i < MIN(object->fields.count, OFFSETS_MAX); i++) {
        const struct field *field = &object->fields.items[i];
        fprintf(page->out, "  %6s  %s %s\n", percent_text(field_share(page->profile, object, field)).text,
                field->typed ? "variable" : "offset", printable(field->name).text);
    }
    return true;
}

bool draw_fields(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    if (!profile->sampled_objects)
        fputs("No sample has a data address.\n", page->out);
    for (size_t i = 0; i < MIN(profile->sampled_objects, page->rows ?: USUAL_OBJECTS); i++) {
        const struct object *object = profile->objects.items[i];
        if (i && !page->rows && ranking_share(profile, object, object->samples) < SHARE_MIN)
            break;
        fputs(i ? "\n" : "", page->out);
        if (!draw_object(page, object))
            return false;
    }
    return true;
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
        if (!struct_of(object)) {
            VEC_EACH (field, &object->fields)
                put_segment(
                    profile, sheet, object,
                    &(struct segment){field->name, NULL, field->offset, field->size, field->samples, false});
            continue;
        }
        struct layout layout;
        sheet->out_of_memory |= !lay_out(object, &layout);
        VEC_EACH (segment, &layout.segments)
            put_segment(profile, sheet, object, segment);
        layout_free(&layout);
    }
}
