/* The default report: the hottest data and what to do about it, on one screen. */
#include "render/render.h"

#include <inttypes.h>

enum {
    SCREEN_LINES = 23,
    OBJECT_LINES_MIN = 5,
    FIELDS_MAX = 3,
    ADVICE_MAX = 3,
    NOTES_MAX = 3,
    SHARE_WIDTH = 7,
    PATTERN_WIDTH = 24,
};
#define FIELD_SHARE_MIN 0.02
#define OBJECT_SHARE_MIN 0.005

static size_t data_width(const struct page *page)
{
    return (page->columns - SHARE_WIDTH - PATTERN_WIDTH - 3) * 11 / 20;
}

static void put_row(const struct page *page, const char *share, const char *data, const char *pattern,
                    const char *access)
{
    fprintf(page->out, "%*s  ", SHARE_WIDTH - 2, share);
    if (!*pattern && !*access) {
        fprintf(page->out, "%s\n", printable_within(data, page->columns - SHARE_WIDTH).text);
        return;
    }
    put_padded(page->out, data, data_width(page));
    fputs("  ", page->out);
    put_padded(page->out, pattern, PATTERN_WIDTH);
    fprintf(page->out, " %s\n", access);
}

static size_t field_rows(const struct stallmap_profile *profile, const struct object *object)
{
    size_t count = 0;
    while (count < MIN(object->fields.count, FIELDS_MAX) &&
           share_of(profile, object->fields.items[count].samples) >= FIELD_SHARE_MIN)
        count++;
    bool says_nothing = count == 1 && !object->fields.items->typed && !object->fields.items->offset;
    return says_nothing ? 0 : count;
}

/* Where hardware measured latency, that says more than the pattern. */
static struct short_text character_of(const struct stallmap_profile *profile, const struct object *object)
{
    if (!object->hardware.with_latency)
        return behaviour_text(profile, &object->behaviour);
    enum stallmap_level slowest = STALLMAP_LEVEL_UNKNOWN;
    for (enum stallmap_level level = STALLMAP_LEVEL_L1; (int)level < LEVELS; level++)
        slowest = object->hardware.by_level[level].weight >
                          (slowest ? object->hardware.by_level[slowest].weight : 0)
                      ? level
                      : slowest;
    return phrase("%.0f cycles%s%s", mean_latency(object), slowest ? ", " : "",
                  slowest ? stallmap_level_name(slowest) : "");
}

static void put_object(const struct page *page, const struct object *object, size_t fields)
{
    const struct stallmap_profile *profile = page->profile;
    size_t access_width = page->columns - SHARE_WIDTH - PATTERN_WIDTH - 3 - data_width(page);
    put_row(
        page,
        phrase("%s%s", is_approximate(profile, object) ? "~" : "",
               percent_text(share_of(profile, object->samples)).text)
            .text,
        object_text(profile, object, data_width(page)).text, character_of(profile, object).text,
        printable_within(location_text(object->uses->key.location, access_width).text, access_width).text);
    size_t width = 0;
    for (size_t i = 0; i < fields; i++)
        width = MIN(MAX(width, text_columns(field_text(&object->fields.items[i]).text)), data_width(page));
    for (const struct field *field = object->fields.items; fields--; field++) {
        fprintf(page->out, "%*s  ", SHARE_WIDTH + 5, percent_text(share_of(profile, field->samples)).text);
        if (field->typed && !field->reading->name) {
            put_padded(page->out, field_text(field).text, width);
            fprintf(page->out, "  +%" PRIu64 "\n", field->offset);
        } else {
            fprintf(page->out, "%s\n", printable_within(field->name, page->columns / 2).text);
        }
    }
}

/* An overwritten load's time belongs to nobody, but breakpoints saw whose it might be. */
static struct short_text unknown_text(const struct stallmap_profile *profile)
{
    const struct use *worst = NULL;
    VEC_EACH (use, &profile->uses)
        if (!use->key.object && use->unplaced.count && use->key.location->bursts &&
            (!worst || use->unplaced.weight > worst->unplaced.weight))
            worst = use;
    struct short_text text = {"unknown: the address could not be recovered"};
    if (!worst || share_of(profile, worst->unplaced) < 0.05)
        return text;
    size_t listed = 0;
    VEC_EACH (use, &profile->uses) {
        if (use->key.location != worst->key.location || !use->key.object || !use->hits || ++listed > 3)
            continue;
        struct short_text name = printable_within(use->key.object->name, 32);
        text = listed == 1 ? phrase("unknown: %s reads %s",
                                    printable_within(use->key.location->own->function, 24).text, name.text)
                           : phrase("%s or %s", text.text, name.text);
    }
    return text;
}

static size_t put_remainder(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    struct sample_sum not_memory = profile->by_finding[FINDING_NO_ACCESS],
                      bare = profile->by_finding[FINDING_NO_ADDRESS];
    struct sample_sum unknown =
        sum_minus(sum_minus(sum_minus(profile->samples, profile->with_address), not_memory), bare);
    struct {
        struct sample_sum samples;
        struct short_text text;
    } rows[] = {{not_memory, {"not at a memory access"}},
                {unknown, unknown_text(profile)},
                {bare, {"sampled without an address"}}};
    size_t lines = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        lines += rows[i].samples.count > 0;
        if (rows[i].samples.count && page->out)
            put_row(page, percent_text(share_of(profile, rows[i].samples)).text, rows[i].text.text, "", "");
    }
    return lines;
}

static size_t put_advice(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    size_t count = MIN(profile->advice.count, page->rows ? page->rows : ADVICE_MAX), lines = count > 0;
    if (count && page->out)
        putc('\n', page->out);
    for (const struct advice *advice = profile->advice.items; count--; advice++) {
        char both[2048];
        struct advice_text text = advice_text(profile, advice);
        size_t length = (size_t)snprintf(both, sizeof both, "%s %s", text.evidence, text.remedy);
        lines += length <= page->columns ? put_wrapped(page, 0, both) : put_wrapped(page, 0, text.evidence);
        lines += length <= page->columns ? 0 : put_wrapped(page, 2, text.remedy);
    }
    return lines;
}

static void put_objects(const struct page *page, size_t room)
{
    const struct stallmap_profile *profile = page->profile;
    put_row(page, share_title(profile), "data",
            profile->sampled_objects && profile->objects.items[0]->hardware.with_latency
                ? "mean latency, source"
                : "pattern",
            "hottest access");
    struct sample_sum rest = profile->with_address;
    size_t shown = 0;
    for (; shown < profile->sampled_objects; shown++) {
        const struct object *object = profile->objects.items[shown];
        bool last = shown + 1 == profile->sampled_objects;
        if (page->rows ? shown == page->rows
                       : !last && (room < 2 || share_of(profile, object->samples) < OBJECT_SHARE_MIN))
            break;
        size_t fields = field_rows(profile, object);
        fields = page->rows ? fields : MIN(fields, room / 3);
        put_object(page, object, fields);
        room -= MIN(room, 1 + fields);
        rest = sum_minus(rest, object->samples);
    }
    if (shown < profile->sampled_objects)
        put_row(page, percent_text(share_of(profile, rest)).text,
                phrase("%s more objects (--top N)", count_text(profile->sampled_objects - shown).text).text,
                "", "");
}

static void put_hottest_code(const struct page *page)
{
    struct sheet sheet = {.out = page->out,
                          .row_limit = page->rows ? page->rows : SCREEN_LINES - 7,
                          .text_width = page->columns};
    fputs("No sample has a data address, so this is the code view.\n", page->out);
    list_code(page->profile, &sheet);
}

bool draw_summary(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    size_t notes = page->rows ? SIZE_MAX : NOTES_MAX;
    if (!profile->samples.count) {
        bool ran = profile->totals.user_time > SECOND / 10;
        fputs(ran ? "No samples.\n" : "No samples: the program hardly ran in user mode.\n", page->out);
    } else if (profile->by_finding[FINDING_NO_ADDRESS].count == profile->samples.count) {
        put_hottest_code(page);
    } else {
        struct page measure = *page;
        measure.out = NULL;
        size_t others = put_heading(&measure) + 1 + put_remainder(&measure) + put_advice(&measure) +
                        put_imbalance(&measure) + put_notes(&measure, notes);
        put_objects(page, MAX(SCREEN_LINES - MIN(others, SCREEN_LINES), OBJECT_LINES_MIN));
        put_remainder(page);
        put_advice(page);
        put_imbalance(page);
    }
    put_notes(page, notes);
    return true;
}
