/* How evenly the ranks of a job, or any other files, share the time. */
#include "render/render.h"

enum { OBJECT_ROWS = 7, INPUT_ROWS = 8 };

void list_ranks(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5},
        {"least", "least", 8},
        {NULL, "mean", 8},
        {.key = "mean"},
        {"most", "most", 8},
        {"imbalance", "most/mean", 9},
        {"most_in", "most in", -16},
        {.key = "object"},
        {NULL, "data (samples per file)", FLEXIBLE},
        {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->sampled_objects && sheet_has_room(sheet); i++) {
        const struct object *object = profile->objects.items[i];
        struct per_input samples = per_input_of(profile, object);
        sheet_share(sheet, share_of(profile, object->samples));
        sheet_count(sheet, samples.least);
        sheet_text(sheet, decimal_text(samples.mean, samples.mean < 10).text);
        sheet_number(sheet, samples.mean);
        sheet_count(sheet, samples.most);
        sheet_number(sheet, samples.imbalance);
        sheet_text(sheet, input_text(&profile->inputs.items[object->spread.most_in]).text);
        sheet_text(sheet, object->name);
        sheet_text(sheet, object->label);
        sheet_text(sheet, object->variable);
    }
}

static int by_input_heat(const void *left, const void *right)
{
    const struct input *a = *(const struct input *const *)left, *b = *(const struct input *const *)right;
    return compare_heat(a->samples, b->samples) ?: COMPARE(a, b);
}

/* The busiest, and the idlest too if not all fit. */
static bool put_inputs(const struct page *page)
{
    static const struct column columns[] = {
        {NULL, "file", -16},   {NULL, "host", -16}, {NULL, "samples", 8},          {NULL, "of mean", 7},
        {NULL, "kernel s", 8}, {NULL, "of it", 5},  {NULL, "waits for", FLEXIBLE},
    };
    const struct stallmap_profile *profile = page->profile;
    size_t count = profile->inputs.count, shown = MIN(count, page->rows ?: INPUT_ROWS);
    AUTO_FREE const struct input **order = calloc(count, sizeof *order);
    if (!order)
        return false;
    for (size_t i = 0; i < count; i++)
        order[i] = &profile->inputs.items[i];
    qsort(order, count, sizeof *order, by_input_heat);
    struct sheet sheet = {.out = page->out, .text_width = page->columns};
    sheet_begin(&sheet, columns);
    for (size_t i = 0; i < shown; i++) {
        size_t busiest = shown - shown / 3;
        if (i == busiest)
            put_left_out(page, count - shown);
        const struct input *input = order[i < busiest ? i : count - shown + i];
        sheet_text(&sheet, input_text(input).text);
        sheet_text(&sheet, input->host);
        sheet_count(&sheet, input->samples.count);
        sheet_number(&sheet, times_mean(profile, profile->samples, input->samples));
        sheet_number(&sheet, input->totals.has_cpu_time ? seconds_in(input->totals.system_time) : NAN);
        sheet_share(&sheet, input->hottest ? fraction_of(input->samples, input->hottest_samples) : NAN);
        sheet_text(&sheet, input->hottest ? input->hottest->label : NULL);
    }
    return true;
}

bool draw_ranks(const struct page *page)
{
    struct sheet sheet = page_sheet(page, OBJECT_ROWS);
    list_ranks(page->profile, &sheet);
    put_left_out(page, page->profile->sampled_objects - sheet.rows);
    putc('\n', page->out);
    return put_inputs(page);
}
