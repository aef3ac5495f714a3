/* How evenly the ranks of a job, or any other files, share the time. */
#include "render/render.h"

#include <math.h>

enum { OBJECT_ROWS = 7, INPUT_ROWS = 8 };

static double mean_over_inputs(const struct stallmap_profile *profile, struct sample_sum samples)
{
    return (double)samples.count / (double)profile->inputs.count;
}

/* How many times the mean of `all` one input has. */
static double times_mean(const struct stallmap_profile *profile, struct sample_sum all, struct sample_sum one)
{
    return all.count ? one.weight / (all.weight / (double)profile->inputs.count) : NAN;
}

double imbalance_of(const struct stallmap_profile *profile, const struct object *object)
{
    return times_mean(profile, object->samples, object->spread.most);
}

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
        double mean = mean_over_inputs(profile, object->samples);
        sheet_share(sheet, share_of(profile, object->samples));
        sheet_count(sheet, object->spread.inputs < profile->inputs.count
                               ? 0
                               : evened_count(object, object->spread.least));
        sheet_text(sheet, decimal_text(mean, mean < 10).text);
        sheet_number(sheet, mean);
        sheet_count(sheet, evened_count(object, object->spread.most));
        sheet_number(sheet, imbalance_of(profile, object));
        sheet_text(sheet, input_text(&profile->inputs.items[object->spread.most_in]).text);
        sheet_text(sheet, object->name);
        sheet_text(sheet, object->label);
        sheet_text(sheet, object->variable);
    }
}

static int by_input_heat(const void *left, const void *right)
{
    const struct input *a = *(const struct input *const *)left, *b = *(const struct input *const *)right;
    return a->samples.weight != b->samples.weight ? compare_heat(a->samples, b->samples) : COMPARE(a, b);
}

/* The busiest, and the idlest too if not all fit. */
static bool put_inputs(const struct page *page)
{
    static const struct column columns[] = {
        {NULL, "file", -16},   {NULL, "host", -16}, {NULL, "samples", 8},          {NULL, "of mean", 7},
        {NULL, "kernel s", 8}, {NULL, "of it", 5},  {NULL, "waits for", FLEXIBLE},
    };
    const struct stallmap_profile *profile = page->profile;
    size_t count = profile->inputs.count, shown = MIN(count, page->rows ? page->rows : INPUT_ROWS);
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
        if (i == busiest && shown < count)
            fprintf(page->out, "(%s more: --top N)\n", count_text(count - shown).text);
        const struct input *input = order[i < busiest ? i : count - shown + i];
        sheet_text(&sheet, input_text(input).text);
        sheet_text(&sheet, input->host);
        sheet_count(&sheet, input->samples.count);
        sheet_number(&sheet, times_mean(profile, profile->samples, input->samples));
        sheet_number(&sheet,
                     input->totals.has_cpu_time ? (double)input->totals.system_time / (double)SECOND : NAN);
        sheet_share(&sheet, input->hottest ? fraction_of(input->samples, input->hottest_samples) : NAN);
        sheet_text(&sheet, input->hottest ? input->hottest->label : NULL);
    }
    return true;
}

/* Ranks that wait by spinning all use the same CPU time, so imbalance shows only object by object. */
const struct object *most_uneven_object(const struct stallmap_profile *profile)
{
    const struct object *worst = NULL;
    double excess = 0.1;
    for (size_t i = 0; i < profile->sampled_objects; i++) {
        const struct object *object = profile->objects.items[i];
        double over = imbalance_of(profile, object) - 1;
        if (object->named && over * share_of(profile, object->samples) > excess &&
            over > 0.25 + 4 / sqrt(mean_over_inputs(profile, object->samples))) {
            worst = object;
            excess = over * share_of(profile, object->samples);
        }
    }
    return worst && profile->inputs.items[worst->spread.most_in].rank ? worst : NULL;
}

size_t put_imbalance(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    const struct object *worst = most_uneven_object(profile);
    if (!worst)
        return 0;
    if (page->out)
        putc('\n', page->out);
    return 1 + put_wrapped(page, 0,
                           phrase("The ranks are uneven: %s has %s times the mean at %s (--by rank).",
                                  input_text(&profile->inputs.items[worst->spread.most_in]).text,
                                  decimal_text(imbalance_of(profile, worst), 1).text,
                                  printable_within(worst->label, 60).text)
                               .text);
}

bool draw_ranks(const struct page *page)
{
    struct sheet sheet = {
        .out = page->out, .row_limit = page->rows ? page->rows : OBJECT_ROWS, .text_width = page->columns};
    list_ranks(page->profile, &sheet);
    if (sheet.rows < page->profile->sampled_objects)
        fprintf(page->out, "(%s more: --top N)\n",
                count_text(page->profile->sampled_objects - sheet.rows).text);
    putc('\n', page->out);
    if (!put_inputs(page))
        return false;
    put_notes(page, SIZE_MAX);
    return true;
}
