/* What each source line waits for. */
#include "render/render.h"

/* The instructions of one source line, or one instruction where there are no lines. */
struct source_line {
    struct source_key {
        const char *function, *file, *inside;
        uint64_t line_or_offset;
    } key;
    const struct location *hottest;
    const struct use *hottest_use; /* of the hottest object; NULL if no sample has one */
    struct sample_sum samples, with_object, of_hottest_object, by_finding[FINDINGS];
};

/* Several instructions of a line may wait for one object. */
struct line_object {
    struct line_object_key {
        struct source_line *line;
        const struct object *object;
    } key;
    const struct use *hottest_use;
    struct sample_sum samples;
};

static struct source_line *line_of(struct table *lines, const struct location *location)
{
    const struct frame *own = location->own;
    struct source_key key = {own->function, own->file, location->inside,
                             own->file || location->inside ? own->line : location->offset};
    return table_get(lines, &key, NULL);
}

static int by_line_heat(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return compare_heat(a->samples, b->samples) ?: COMPARE(a->hottest->offset, b->hottest->offset);
}

static bool gather_lines(const struct stallmap_profile *profile, struct table *lines)
{
    VEC_EACH (location, &profile->locations) {
        struct source_line *line = (*location)->samples.count ? line_of(lines, *location) : NULL;
        if (!line)
            return !(*location)->samples.count;
        line->hottest = line->hottest ?: *location;
        sum_add(&line->samples, (*location)->samples);
        for (enum finding finding = FINDING_NO_ACCESS; finding < FINDINGS; finding++)
            sum_add(&line->by_finding[finding], (*location)->by_finding[finding]);
    }
    return true;
}

static bool gather_objects(const struct stallmap_profile *profile, struct table *lines)
{
    struct table objects = TABLE_OF(struct line_object, key);
    bool fits = true;
    VEC_EACH (use, &profile->uses) {
        struct source_line *line =
            use->key.object && use->samples.count ? line_of(lines, use->key.location) : NULL;
        struct line_object *row =
            line ? TABLE_GET(&objects, &(struct line_object_key){line, use->key.object}) : NULL;
        fits &= row || !line;
        if (!row)
            continue;
        row->hottest_use = row->hottest_use ?: use;
        sum_add(&row->samples, use->samples);
        sum_add(&line->with_object, use->samples);
        if (row->samples.weight > line->of_hottest_object.weight) {
            line->hottest_use = row->hottest_use;
            line->of_hottest_object = row->samples;
        }
    }
    table_free(&objects);
    return fits;
}

static const char *commonest_finding(const struct location *location)
{
    enum finding commonest = FINDING_NO_ACCESS;
    for (enum finding finding = FINDING_NO_ACCESS; finding < FINDINGS; finding++)
        commonest = location->by_finding[finding].weight > location->by_finding[commonest].weight ? finding
                                                                                                  : commonest;
    return finding_name(commonest);
}

/* The largest of a line's parts: one object, no access, or data that is not known. */
static struct short_text waits_for(const struct source_line *line, size_t columns)
{
    double idle = line->by_finding[FINDING_NO_ACCESS].weight, most = line->of_hottest_object.weight;
    double unknown = line->samples.weight - line->with_object.weight - idle;
    if (!line->hottest_use || most < MAX(idle, unknown))
        return phrase(idle >= unknown ? "(no access)" : "(unknown)");
    const char *label = line->hottest_use->key.object->label;
    double part = fraction_of(line->samples, line->of_hottest_object);
    if (part >= 0.5)
        return printable_within(label, columns);
    return phrase("%s (%s)", printable_within(label, columns - strlen(" (49%)")).text,
                  percent_text(part).text);
}

void list_code(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5},
        {.key = "samples"},
        {NULL, "code", FLEXIBLE},
        {.key = "function"},
        {.key = "file"},
        {.key = "line"},
        {.key = "inside"},
        {.key = "module"},
        {.key = "offset"},
        {.key = "instruction"},
        {.key = "finding"},
        {.key = "with_address"},
        {.key = "object"},
        {NULL, "mostly waits for", FLEXIBLE},
        {.key = "pattern"},
        {.key = "stride"},
        {.key = "footprint_bytes"},
    };
    struct table lines = TABLE_OF(struct source_line, key);
    sheet->out_of_memory |= !gather_lines(profile, &lines);
    if (lines.count && !sheet->out_of_memory) {
        sheet->out_of_memory |= !gather_objects(profile, &lines);
        qsort(lines.rows, lines.count, lines.row_size, by_line_heat);
    }
    sheet_begin(sheet, columns);
    TABLE_EACH (struct source_line, line, &lines) {
        if (!sheet_has_room(sheet))
            break;
        const struct location *location = line->hottest;
        const struct use *use = line->hottest_use;
        struct behaviour behaviour = use ? use->behaviour : (struct behaviour){0};
        sheet_share(sheet, share_of(profile, line->samples));
        sheet_count(sheet, line->samples.count);
        sheet_text(sheet, location_text(location, (size_t)sheet->flexible_width).text);
        sheet_frame(sheet, location->own);
        sheet_text(sheet, location->inside);
        sheet_text(sheet, location->module);
        sheet_hex(sheet, true, location->offset);
        sheet_text(sheet, location->instruction);
        sheet_text(sheet, commonest_finding(location));
        sheet_count(sheet, line->with_object.count);
        sheet_object_index(sheet, use ? use->key.object : NULL);
        sheet_text(sheet, use ? use->key.object->name : NULL);
        sheet_text(sheet, waits_for(line, (size_t)sheet->flexible_width).text);
        sheet_text(sheet, pattern_name(behaviour.pattern));
        sheet_count_if(sheet, behaviour.stride, behaviour.stride);
        sheet_count_if(sheet, behaviour.footprint, behaviour.footprint);
    }
    table_free(&lines);
}
