/* Writes a trial as text, JSON or HTML. */
#include "try/trial.h"

#include "base/error.h"
#include "base/json_parts.h"
#include "base/sized.h"
#include "render/render.h"

#include <math.h>

enum { ADVICE_LISTED = 3, TIME_WIDTH = 21, MEMORY_WIDTH = 11 };

static bool answers(const struct experiment *experiment, const struct advice *advice)
{
    enum stallmap_remedy remedy = experiment->proposal.remedy;
    if (experiment->shown.verdict == STALLMAP_TRY_NOT_APPLIED ||
        (advice->object && !proposal_has(&experiment->proposal, advice->object)))
        return false;
    switch (advice->kind) {
    case ADVICE_FALSE_SHARING:
        return remedy == STALLMAP_REMEDY_SEPARATE;
    case ADVICE_PAGE_FAULTS:
        return remedy == STALLMAP_REMEDY_KEEP;
    case ADVICE_REMOTE:
        return remedy == STALLMAP_REMEDY_BIND || remedy == STALLMAP_REMEDY_INTERLEAVE;
    case ADVICE_ALLOCATOR:
        return remedy == STALLMAP_REMEDY_ALLOCATOR;
    case ADVICE_POINTER_CHASE:
        return remedy == STALLMAP_REMEDY_POOL && experiment->shown.verdict == STALLMAP_TRY_FASTER;
    default:
        return false;
    }
}

/* The advice that no experiment measured. Returns how much there is. */
static size_t list_untried(const struct stallmap_trial *trial, struct advice_text texts[ADVICE_LISTED])
{
    size_t count = 0;
    VEC_EACH (advice, &trial->profile->advice) {
        bool tried = false;
        EACH_EXPERIMENT (experiment, trial)
            tried |= answers(experiment, advice);
        if (!tried && count < ADVICE_LISTED)
            texts[count++] = advice_text(trial->profile, advice);
    }
    return count;
}

/* The control that ran most. */
static const struct arm *baseline_of(const struct stallmap_trial *trial)
{
    return trial->plain_control.seconds.count > trial->matching_control.seconds.count
               ? &trial->plain_control
               : &trial->matching_control;
}

static double mean_if_any(const struct series *series)
{
    return series->count ? series->mean : NAN;
}

static struct short_text ratio_text(double ratio)
{
    return ratio >= 100 ? phrase("over 99") : phrase("%.*f", ratio < 9.995 ? 2 : 0, ratio);
}

static struct short_text time_text(const struct stallmap_experiment *shown)
{
    if (isnan(shown->low))
        return phrase("%s×", ratio_text(shown->ratio).text);
    return phrase("%s× (%s to %s)", ratio_text(shown->ratio).text, ratio_text(shown->low).text,
                  ratio_text(shown->high).text);
}

static struct short_text memory_text(double change_bytes)
{
    double mebibytes = round(change_bytes / (1 << 20) * 10) / 10 + 0.0; /* the sum turns -0 into 0 */
    return phrase("%s%s MiB", mebibytes < 0 ? "" : "+", decimal_text(mebibytes, fabs(mebibytes) < 10).text);
}

static void put_row(struct sheet *sheet, const struct experiment *experiment)
{
    const struct stallmap_experiment *shown = &experiment->shown;
    sheet_text(sheet, experiment->title);
    sheet_text(sheet, *experiment->label ? experiment->label : NULL);
    sheet_text(sheet, isnan(shown->ratio) ? NULL : time_text(shown).text);
    sheet_text(sheet, isnan(shown->peak_change_bytes) ? NULL : memory_text(shown->peak_change_bytes).text);
    sheet_text(sheet, stallmap_try_verdict_name(shown->verdict));
}

static void put_table(const struct stallmap_trial *trial, const struct page *page)
{
    size_t titles = trial->together.part_count ? strlen(trial->together.title) : 0, labels = strlen("data"),
           verdicts = strlen("verdict");
    EACH_EXPERIMENT (experiment, trial) {
        titles = MAX(titles, strlen(experiment->title));
        labels = MAX(labels, text_columns(printable(experiment->label).text));
        verdicts = MAX(verdicts, strlen(stallmap_try_verdict_name(experiment->shown.verdict)));
    }
    if (trial->together.part_count)
        verdicts = MAX(verdicts, strlen(stallmap_try_verdict_name(trial->together.shown.verdict)));
    const struct column columns[] = {{NULL, "remedy", -(int)titles},
                                     {NULL, "data", FLEXIBLE},
                                     {NULL, "time", -TIME_WIDTH},
                                     {NULL, "peak memory", MEMORY_WIDTH},
                                     {NULL, "verdict", -(int)verdicts}};
    size_t needed = titles + labels + TIME_WIDTH + MEMORY_WIDTH + verdicts + 2 * (COUNT_OF(columns) - 1);
    struct sheet sheet = {.out = page->out, .row_limit = SIZE_MAX, .text_width = MIN(page->columns, needed)};
    sheet_begin(&sheet, columns);
    for (size_t i = 0; i < trial->experiment_count; i++)
        put_row(&sheet, trial->ranked[i]);
    if (trial->together.part_count)
        put_row(&sheet, &trial->together);
}

static void put_explanation(const struct page *page, const struct experiment *experiment)
{
    const struct stallmap_experiment *shown = &experiment->shown;
    if (shown->verdict == STALLMAP_TRY_FASTER) {
        putc('\n', page->out);
        put_wrapped(page, 0, "To keep %s× (%s; %s): %s", ratio_text(shown->ratio).text, experiment->title,
                    shown->effect, shown->change);
        if (shown->setting)
            put_wrapped(page, 2, "Or, with no edit, run it with %s", shown->setting);
    } else if (experiment->abandoned || shown->verdict == STALLMAP_TRY_BEHAVED_DIFFERENTLY) {
        putc('\n', page->out);
        put_wrapped(page, 0, "%s (%s%s%s): %s.",
                    shown->verdict == STALLMAP_TRY_NOT_APPLIED ? "Not applied" : "Behaved differently",
                    experiment->title, *experiment->label ? ", " : "", experiment->label, shown->reason);
    }
}

static void put_unclear(const struct stallmap_trial *trial, const struct page *page)
{
    static const char *const reasons[] = {
        [STOP_NONE] =
            "The runs vary too much to settle what is unclear. A quieter machine or a longer run would help.",
        [STOP_BUDGET] =
            "The budget ran out: what is unclear needs more runs. Raise --budget, or choose one with --only.",
        [STOP_INTERRUPTED] = "Interrupted: what is unclear needs more runs.",
    };
    bool unclear = trial->together.part_count && trial->together.shown.verdict == STALLMAP_TRY_UNCLEAR;
    EACH_EXPERIMENT (experiment, trial)
        unclear |= experiment->shown.verdict == STALLMAP_TRY_UNCLEAR;
    if (!unclear)
        return;
    putc('\n', page->out);
    put_wrapped(page, 0, "%s", reasons[trial->runner.stopped]);
}

static void draw_trial(const struct stallmap_trial *trial, const struct page *page)
{
    const struct arm *baseline = baseline_of(trial);
    size_t runs = trial->runner.progress.run;
    put_wrapped(
        page, 0, "%s: %zu run%s in %.1f s.%s%s%s", printable_within(trial->command, page->columns / 2).text,
        runs, runs == 1 ? "" : "s", trial->runner.progress.seconds,
        baseline->seconds.count ? phrase(" With no remedy it takes %.3g s", baseline->seconds.mean).text : "",
        baseline->peak_bytes.count
            ? phrase(" and %s", size_text((uint64_t)baseline->peak_bytes.mean).text).text
            : "",
        baseline->seconds.count ? "." : "");
    putc('\n', page->out);
    if (trial->experiment_count)
        put_table(trial, page);
    else
        put_wrapped(page, 0,
                    "The profile calls for no remedy that can be applied from outside. --only KIND tries one "
                    "all the same.");
    for (size_t i = 0; i < trial->experiment_count; i++)
        if (trial->ranked[i]->shown.verdict != STALLMAP_TRY_FASTER || !is_outdone(trial, trial->ranked[i]))
            put_explanation(page, trial->ranked[i]);
    if (trial->together.part_count && trial->together.shown.verdict != STALLMAP_TRY_FASTER)
        put_explanation(page, &trial->together);
    put_unclear(trial, page);
    struct advice_text untried[ADVICE_LISTED];
    for (size_t i = 0, count = list_untried(trial, untried); i < count; i++) {
        fputs(i ? "" : "\nAdvice only, which was not measured:\n", page->out);
        put_wrapped(page, 2, "%s %s", untried[i].evidence, untried[i].remedy);
    }
    VEC_EACH (note, &trial->notes) {
        fputs(note == trial->notes.items ? "\n" : "", page->out);
        put_wrapped(page, 0, "%s", *note);
    }
}

/* By name; or for the page, which holds the profile, by position. */
static json_t *objects_json(json_t *list, const struct experiment *experiment, bool for_page)
{
    for (size_t i = 0; i < experiment->part_count; i++)
        list = objects_json(list, experiment->parts[i], for_page);
    for (size_t i = 0; i < experiment->proposal.object_count; i++) {
        const struct object *object = experiment->proposal.objects[i];
        list = append(list, for_page ? count_json(object->position) : json_text(object->name));
    }
    return list;
}

static json_t *experiment_json(const struct experiment *experiment, bool for_page)
{
    const struct stallmap_experiment *shown = &experiment->shown;
    double peak = isnan(shown->peak_change_bytes) ? NAN : experiment->arm.peak_bytes.mean;
    return json_pack(
        "{so so so so so so so ss ss so so so so so so}", "kind",
        json_text(experiment->part_count ? NULL : stallmap_remedy_name(shown->remedy)), "object",
        json_text(shown->object), "variable", json_text(shown->variable), "ratio", json_measure(shown->ratio),
        "interval", isnan(shown->low) ? json_null() : json_pack("[ff]", shown->low, shown->high), "runs",
        count_json(shown->runs), "remedy", json_text(shown->change), "verdict",
        stallmap_try_verdict_name(shown->verdict), "title", experiment->title, "objects",
        objects_json(json_array(), experiment, for_page), "reason", json_text(shown->reason), "effect",
        json_text(shown->effect), "setting", json_text(shown->setting), "peak_bytes", json_count(peak),
        "peak_change_bytes", isnan(peak) ? json_null() : json_integer(llround(shown->peak_change_bytes)));
}

static json_t *trial_json(const struct stallmap_trial *trial, bool for_page)
{
    static const char *const stops[] = {[STOP_BUDGET] = "budget", [STOP_INTERRUPTED] = "interrupted"};
    json_t *experiments = json_array(), *advice = json_array();
    for (size_t i = 0; i < trial->experiment_count; i++)
        experiments = append(experiments, experiment_json(trial->ranked[i], for_page));
    struct advice_text untried[ADVICE_LISTED];
    for (size_t i = 0, count = list_untried(trial, untried); i < count; i++)
        advice = append(advice, json_sprintf("%s %s", untried[i].evidence, untried[i].remedy));
    const struct arm *baseline = baseline_of(trial);
    return json_pack("{so so so so sf so so so so so}", "command", json_text(trial->command), "seconds",
                     json_measure(mean_if_any(&baseline->seconds)), "peak_bytes",
                     json_count(mean_if_any(&baseline->peak_bytes)), "runs",
                     count_json(trial->runner.progress.run), "budget_seconds",
                     trial->runner.progress.budget_seconds, "stopped",
                     json_text(stops[trial->runner.stopped]), "experiments", experiments, "together",
                     trial->together.part_count ? experiment_json(&trial->together, for_page) : json_null(),
                     "advice", advice, "notes", messages_json(&trial->notes));
}

int stallmap_trial_write(const struct stallmap_trial *trial, const struct stallmap_report_options *options,
                         FILE *out, struct stallmap_error *error)
{
    struct stallmap_report_options own;
    TRY(sized_read(&own, sizeof own, options, error));
    if (own.format > STALLMAP_FORMAT_JSON && own.format != STALLMAP_FORMAT_HTML)
        return fail(error, EINVAL, "a trial is written as text, JSON or HTML");
    USE_C_LOCALE();
    if (own.format == STALLMAP_FORMAT_JSON)
        return json_write(trial_json(trial, false), false, out, error);
    if (own.format == STALLMAP_FORMAT_HTML) {
        json_auto_t *experiments = trial_json(trial, true);
        TRY(experiments ? write_html(trial->profile, &own, experiments, out, error) : fail_memory(error));
    } else {
        draw_trial(trial, &(struct page){
                              .profile = trial->profile, .out = out, .columns = page_columns(own.columns)});
    }
    return output_finish(out, error);
}
