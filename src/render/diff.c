/* Writes a diff as text, JSON or CSV. */
#include "analyze/diff/diff.h"

#include "base/error.h"
#include "base/json_parts.h"
#include "base/sized.h"
#include "render/render.h"

enum { SCREEN_ROWS = 10, ROWS_MIN = 3, SHARING_ROWS = 4 };
#define SHARE_TO_LIST 0.01
#define PACE_TO_MENTION 0.02

static const char *const side_names[SIDES] = {"before", "after"};

static struct short_text amount_text(const struct stallmap_diff *diff, double cost)
{
    double largest = fmax(cost_on(diff, &diff->total, BEFORE), cost_on(diff, &diff->total, AFTER));
    int decimals = largest < 1 ? 3 : largest < 1000 ? 2 : 0;
    return diff->in_seconds ? phrase("%.*f s", decimals, cost) : count_text((uint64_t)round(cost));
}

static struct short_text growth_text(const struct stallmap_diff *diff, const struct comparison *cost)
{
    double growth = own_growth_of(diff, cost);
    if (weight_on(cost, BEFORE) == 0 || weight_on(cost, AFTER) == 0)
        return NO_TEXT;
    return growth >= 9 ? phrase("%.0fx", growth + 1) : phrase("%+.0f%%", round(100 * growth) + 0.0);
}

static double noise_seconds(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return diff->in_seconds ? cost->noise : NAN;
}

// clang-format off
#define COMPARISON_COLUMNS \
    {NULL, "before", 9}, {NULL, "share", 5}, {.key = "share_before"}, {.key = "seconds_before"}, {.key = "samples_before"}, \
    {NULL, "after", 9}, {NULL, "share", 5}, {.key = "share_after"}, {.key = "seconds_after"}, {.key = "samples_after"}, \
    {NULL, "change", 6}, {NULL, "", -6}, {.key = "change"}, {.key = "growth"}, {.key = "noise_seconds"}
// clang-format on

static void put_comparison(const struct stallmap_diff *diff, struct sheet *sheet,
                           const struct comparison *cost)
{
    for (int side = BEFORE; side < SIDES; side++) {
        sheet_text(sheet,
                   weight_on(cost, side) > 0 ? amount_text(diff, cost_on(diff, cost, side)).text : NULL);
        sheet_share(sheet, share_on(diff, cost, side));
        sheet_share(sheet, sample_share_on(diff, cost, side));
        sheet_number(sheet, seconds_on(diff, cost, side));
        sheet_count(sheet, cost->samples[side].count);
    }
    sheet_text(sheet, growth_text(diff, cost).text);
    sheet_text(sheet, cost->change ? stallmap_change_name(cost->change) : "noise");
    sheet_text(sheet, stallmap_change_name(cost->change));
    sheet_number(sheet, growth_of(diff, cost));
    sheet_number(sheet, noise_seconds(diff, cost));
}

static bool is_worth_a_row(const struct stallmap_diff *diff, const struct comparison *cost)
{
    return cost->change || fmax(share_on(diff, cost, BEFORE), share_on(diff, cost, AFTER)) >= SHARE_TO_LIST;
}

/* Returns how many it left out. */
static size_t list_changed_objects(const struct stallmap_diff *diff, struct sheet *sheet, bool all)
{
    static const struct column columns[] = {COMPARISON_COLUMNS,     {NULL, "data", FLEXIBLE}, {.key = "name"},
                                            {.key = "name_before"}, {.key = "kind"},          {.key = "type"},
                                            {.key = "variable"}};
    sheet_begin(sheet, columns);
    VEC_EACH (row, &diff->objects) {
        if (!sheet_has_room(sheet) || (!all && sheet->rows >= ROWS_MIN && !is_worth_a_row(diff, &row->cost)))
            continue;
        const struct object *object = latest_object(row);
        put_comparison(diff, sheet, &row->cost);
        sheet_text(sheet,
                   object->thread
                       ? object->name
                       : object_text(diff->sides[AFTER].profile, object, (size_t)sheet->flexible_width).text);
        sheet_text(sheet, object->name);
        sheet_text(sheet, row->object[BEFORE] ? row->object[BEFORE]->name : NULL);
        sheet_text(sheet, stallmap_object_kind_name(object->kind));
        sheet_text(sheet, object->type ? object->type->name : NULL);
        sheet_text(sheet, object->variable);
    }
    return diff->objects.count - sheet->rows;
}

static void list_changed_sharing(const struct stallmap_diff *diff, struct sheet *sheet)
{
    static const struct column columns[] = {
        COMPARISON_COLUMNS, {"verdict", "kind", -5}, {"data", "shared data", FLEXIBLE}};
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < diff->sharing.count && sheet_has_room(sheet); i++) {
        const struct diff_sharing *finding = &diff->sharing.items[i];
        put_comparison(diff, sheet, &finding->cost);
        sheet_text(sheet, finding->is_false ? "false" : "true");
        sheet_text(sheet, finding->data);
    }
}

static void put_remainder(const struct stallmap_diff *diff, struct sheet *sheet,
                          const struct comparison *cost, const char *title)
{
    if (!is_worth_a_row(diff, cost))
        return;
    put_comparison(diff, sheet, cost);
    do
        sheet_text(sheet, title);
    while (sheet->column);
}

static void put_side(const struct stallmap_diff *diff, const struct page *page, int side)
{
    const struct stallmap_profile *profile = diff->sides[side].profile;
    size_t files = profile->inputs.count, runs = diff->sides[side].runs;
    const char *path = profile->inputs.items->path;
    fprintf(page->out, "%-6s  %s%s: %s samples by %s in %.2f s%s\n", side_names[side],
            printable_within(path ?: "a live run", page->columns / 3).text,
            files == 1      ? ""
            : runs == files ? phrase(" and more, %zu runs", runs).text
                            : phrase(" and more, %zu ranks", files / runs).text,
            count_text(profile->samples.count + profile->time.kernel_samples).text,
            stallmap_method_name(profile->run.method), seconds_in(profile->totals.elapsed),
            profile->totals.lost ? phrase(", %s lost", count_text(profile->totals.lost).text).text : "");
}

static void put_sharing_changes(const struct stallmap_diff *diff, const struct page *page)
{
    size_t changed = 0;
    while (changed < diff->sharing.count && diff->sharing.items[changed].cost.change)
        changed++;
    size_t shown = MIN(changed, page->rows ?: SHARING_ROWS);
    for (size_t i = 0; i < shown; i++) {
        static const char *const verbs[] = {NULL, "grew", "shrank", "appeared", "is gone"};
        const struct diff_sharing *finding = &diff->sharing.items[i];
        fputs(i ? "" : "\n", page->out);
        put_wrapped(page, 0, "%s sharing %s: %s, from %s to %s.", finding->is_false ? "False" : "True",
                    verbs[finding->cost.change], printable_within(finding->data, 160).text,
                    percent_text(share_on(diff, &finding->cost, BEFORE)).text,
                    percent_text(share_on(diff, &finding->cost, AFTER)).text);
    }
    if (shown < changed)
        fprintf(page->out, "Sharing changed in %zu more places (--by sharing).\n", changed - shown);
}

static bool has_changes(const struct stallmap_diff *diff)
{
    return diff->total.change || diff->no_access.change || diff->unknown.change ||
           diff->other_kernel.change || (diff->objects.count && diff->objects.items->cost.change) ||
           (diff->sharing.count && diff->sharing.items->cost.change);
}

static void put_closing_words(const struct stallmap_diff *diff, const struct page *page)
{
    putc('\n', page->out);
    if (!has_changes(diff))
        fputs("Nothing changed beyond the noise.\n", page->out);
    if (!diff->noise_measured && diff->noise > 0)
        put_wrapped(
            page, 0,
            "Noise: up to %.0f%% is assumed for the machine. Three runs a side (--vs) would measure it.",
            100 * diff->noise);
    else
        fputs(diff->noise_measured ? "Noise: measured from the spread of the runs.\n"
                                   : "Noise: that of sampling alone.\n",
              page->out);
    if (fabs(diff->pace - 1) >= PACE_TO_MENTION)
        put_wrapped(page, 0,
                    "The objects that did not change took %.0f%% %s time. That is taken for the machine's "
                    "speed, and left out of each object's change.",
                    100 * fabs(diff->pace - 1), diff->pace > 1 ? "more" : "less");
    enum stallmap_method method = diff->sides[AFTER].profile->run.method;
    if (diff->in_seconds && method != STALLMAP_METHOD_TIMER && method != STALLMAP_METHOD_SIGNAL)
        put_wrapped(page, 0, "These samples count events, so seconds are CPU time divided by share.");
}

static void draw_diff(const struct stallmap_diff *diff, const struct page *page, enum stallmap_view view)
{
    put_side(diff, page, BEFORE);
    put_side(diff, page, AFTER);
    putc('\n', page->out);
    struct sheet sheet = page_sheet(page, SCREEN_ROWS);
    size_t left_out = 0;
    if (view == STALLMAP_VIEW_OBJECT) {
        left_out = list_changed_objects(diff, &sheet, page->rows);
        put_remainder(diff, &sheet, &diff->no_access, "not at a memory access");
        put_remainder(diff, &sheet, &diff->unknown, "unknown");
        put_remainder(diff, &sheet, &diff->other_kernel, "other kernel time");
        put_remainder(diff, &sheet, &diff->total,
                      diff->with_kernel  ? "all CPU time"
                      : diff->in_seconds ? "all user CPU time"
                                         : "all samples");
    } else if (diff->sharing.count) {
        list_changed_sharing(diff, &sheet);
        left_out = diff->sharing.count - sheet.rows;
    } else {
        fputs("No contended line was found in either.\n", page->out);
    }
    put_left_out(page, left_out);
    if (view == STALLMAP_VIEW_OBJECT)
        put_sharing_changes(diff, page);
    put_closing_words(diff, page);
}

static json_t *amount_json(const struct stallmap_diff *diff, const struct comparison *cost, int side,
                           const struct object *object)
{
    json_t *amount = JSON_OBJECT({"share", json_real(sample_share_on(diff, cost, side))},
                                 {"seconds", json_measure(seconds_on(diff, cost, side))},
                                 {"samples", count_json(cost->samples[side].count)});
    return object ? with(amount, JSON_OBJECT({"name", json_text(object->name)},
                                             {"site", frames_json(object->site, object->site_count)}))
                  : amount;
}

/* `objects` may be NULL. */
static json_t *comparison_json(const struct stallmap_diff *diff, const struct comparison *cost,
                               const struct object *const *objects)
{
    double growth = growth_of(diff, cost);
    return JSON_OBJECT({"change", json_text(stallmap_change_name(cost->change))},
                       {"growth", json_measure(isfinite(growth) ? growth : NAN)},
                       {"own_growth", json_measure(cost->paced ? own_growth_of(diff, cost) : NAN)},
                       {"noise_seconds", json_measure(noise_seconds(diff, cost))},
                       {"before", amount_json(diff, cost, BEFORE, objects ? objects[BEFORE] : NULL)},
                       {"after", amount_json(diff, cost, AFTER, objects ? objects[AFTER] : NULL)});
}

static json_t *side_json(const struct diff_side *side)
{
    const struct stallmap_profile *profile = side->profile;
    return JSON_OBJECT({"method", json_text(stallmap_method_name(profile->run.method))},
                       {"command", json_text(profile->run.command)}, {"runs", count_json(side->runs)},
                       {"lost", count_json(profile->totals.lost)}, {"files", inputs_json(profile)});
}

static json_t *diff_json(const struct stallmap_diff *diff, size_t rows)
{
    json_t *objects = json_array(), *sharing = json_array();
    for (size_t i = 0; i < MIN(diff->objects.count, rows); i++) {
        const struct diff_object *row = &diff->objects.items[i];
        const struct object *object = latest_object(row);
        json_t *what =
            JSON_OBJECT({"name", json_text(object->name)}, {"variable", json_text(object->variable)},
                        {"kind", json_text(stallmap_object_kind_name(object->kind))},
                        {"type", json_text(object->type ? object->type->name : NULL)});
        objects = append(objects, with(what, comparison_json(diff, &row->cost, row->object)));
    }
    VEC_EACH (finding, &diff->sharing) {
        json_t *what = JSON_OBJECT({"verdict", json_text(finding->is_false ? "false" : "true")},
                                   {"data", json_text(finding->data)});
        sharing = append(sharing, with(what, comparison_json(diff, &finding->cost, NULL)));
    }
    return JSON_OBJECT(
        {"before", side_json(&diff->sides[BEFORE])}, {"after", side_json(&diff->sides[AFTER])},
        {"changed", json_boolean(has_changes(diff))}, {"noise", json_real(diff->noise)},
        {"noise_measured", json_boolean(diff->noise_measured)}, {"pace", json_measure(diff->pace)},
        {"total", comparison_json(diff, &diff->total, NULL)},
        {"no_access", comparison_json(diff, &diff->no_access, NULL)},
        {"unknown", comparison_json(diff, &diff->unknown, NULL)},
        {"other_kernel", diff->with_kernel ? comparison_json(diff, &diff->other_kernel, NULL) : json_null()},
        {"objects", objects}, {"sharing", sharing}, {"failures", messages_json(&diff->failures)},
        {"warnings", messages_json(&diff->warnings)});
}

int stallmap_diff_write(const struct stallmap_diff *diff, const struct stallmap_report_options *options,
                        FILE *out, struct stallmap_error *error)
{
    struct stallmap_report_options own;
    TRY(sized_read(&own, sizeof own, options, error));
    if (own.view != STALLMAP_VIEW_OBJECT && own.view != STALLMAP_VIEW_SHARING)
        return fail(error, EINVAL, "a diff has only the object and sharing views");
    if (own.format > STALLMAP_FORMAT_CSV)
        return fail(error, EINVAL, "a diff is written as text, JSON or CSV");
    USE_C_LOCALE();
    struct sheet sheet = {.out = out, .format = own.format, .row_limit = own.rows ?: SIZE_MAX};
    if (own.format == STALLMAP_FORMAT_JSON)
        return json_write(diff_json(diff, sheet.row_limit), false, out, error);
    if (own.format == STALLMAP_FORMAT_TEXT)
        draw_diff(diff, &(struct page){.out = out, .rows = own.rows, .columns = page_columns(own.columns)},
                  own.view);
    else if (own.view == STALLMAP_VIEW_SHARING)
        list_changed_sharing(diff, &sheet);
    else
        list_changed_objects(diff, &sheet, true);
    return output_finish(out, error);
}
