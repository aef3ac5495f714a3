/* Chooses the writer for a view and a format. */
#include "base/error.h"
#include "base/sized.h"
#include "render/render.h"

enum { SCREEN_ROWS = 18 };

static const char needs_hardware[] = "Not measured: this takes a hardware sampler (see `stallmap doctor`).";

static const struct view {
    const char *json_key; /* NULL if every JSON report holds this view already */
    void (*list)(const struct stallmap_profile *profile, struct sheet *sheet);
    bool (*draw)(const struct page *page); /* in place of the table, in text */
    const char *if_empty;
} views[] = {
    [STALLMAP_VIEW_OBJECT] = {NULL, list_objects, draw_summary, NULL},
    [STALLMAP_VIEW_FIELD] = {"layout", list_fields, draw_fields, NULL},
    [STALLMAP_VIEW_SHARING] = {NULL, list_sharing, draw_sharing, NULL},
    [STALLMAP_VIEW_CODE] = {"code", list_code, NULL, "No samples."},
    [STALLMAP_VIEW_THREAD] = {"threads", list_sampled_threads, NULL, "No samples."},
    [STALLMAP_VIEW_LINE] = {"lines", list_lines, NULL, "No sample has an exact address."},
    [STALLMAP_VIEW_NODE] = {NULL, list_nodes, draw_nodes, NULL},
    [STALLMAP_VIEW_LEVEL] = {"levels", list_levels, NULL, needs_hardware},
    [STALLMAP_VIEW_LATENCY] = {"latencies", list_latencies, NULL, needs_hardware},
    [STALLMAP_VIEW_TLB] = {"tlb", list_tlb, NULL, needs_hardware},
    [STALLMAP_VIEW_FETCH] = {"fetches", list_fetches, NULL,
                             "Not measured: this takes AMD IBS and `record --fetch`."},
    [STALLMAP_VIEW_RANK] = {"ranks", list_ranks, draw_ranks, NULL},
    [STALLMAP_VIEW_SAMPLE] = {"raw_samples", NULL, NULL, "No samples."},
    [STALLMAP_VIEW_STACK] = {"stacks", list_stacks, draw_stacks, NULL},
};

static int write_table(const struct page *page, const struct view *view, enum stallmap_format format,
                       struct stallmap_error *error)
{
    bool one_screen = format == STALLMAP_FORMAT_TEXT && view->list;
    struct sheet sheet = page_sheet(page, one_screen ? SCREEN_ROWS : SIZE_MAX);
    sheet.format = format;
    if (view->list)
        view->list(page->profile, &sheet);
    else
        TRY(list_samples(page->profile, &sheet, error));
    if (format == STALLMAP_FORMAT_TEXT && !sheet.rows && view->if_empty)
        fprintf(page->out, "%s\n", view->if_empty);
    else if (format == STALLMAP_FORMAT_TEXT && !sheet_has_room(&sheet) && !page->rows)
        fputs("(--top N lists more)\n", page->out);
    return sheet.out_of_memory ? fail_memory(error) : 0;
}

/* The summary and the stacks have the kernel's time too, so their shares differ from the other views'. */
static void put_scope(const struct page *page, const struct view *view)
{
    const struct time_division *time = &page->profile->time;
    double kernel = time_share(page->profile, time->parts[TIME_PAGE_FAULTS] + time->parts[TIME_KERNEL]);
    if (view->draw != draw_summary && view->draw != draw_stacks &&
        (time->kernel_samples || time->estimated) && kernel >= 0.05)
        fprintf(page->out, "Shares here leave out the kernel's %s of the time.\n\n",
                percent_text(kernel).text);
}

static int write_text(const struct page *page, const struct view *view, struct stallmap_error *error)
{
    put_heading(page);
    put_scope(page, view);
    if (!view->draw)
        TRY(write_table(page, view, STALLMAP_FORMAT_TEXT, error));
    else if (!view->draw(page))
        return fail_memory(error);
    if (!view->draw && page->profile->line_undercount)
        fprintf(page->out, "Rare lines were dropped to save memory, so a count can be up to %s short.\n",
                count_text(page->profile->line_undercount).text);
    if (view->draw != draw_summary) /* which has room for only a few */
        put_notes(page, SIZE_MAX);
    return 0;
}

/* A view's rows can run to millions, so they are streamed in after the rest of the document. */
static int write_json(const struct page *page, const struct view *view, struct stallmap_error *error)
{
    json_t *document = report_json(page);
    if (!document || !view->json_key)
        return json_write(document, false, page->out, error);
    fputs("{", page->out);
    json_dumpf(document, page->out, JSON_EMBED | JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    json_decref(document);
    fprintf(page->out, ", \"%s\": [", view->json_key);
    TRY(write_table(page, view, STALLMAP_FORMAT_JSON, error));
    fputs("\n  ]\n}\n", page->out);
    return 0;
}

static int write_report(const struct page *page, const struct stallmap_report_options *options,
                        struct stallmap_error *error)
{
    const struct view *view = &views[options->view];
    switch (options->format) {
    case STALLMAP_FORMAT_TEXT:
        return write_text(page, view, error);
    case STALLMAP_FORMAT_JSON:
        return write_json(page, view, error);
    case STALLMAP_FORMAT_CSV:
        return write_table(page, view, options->format, error);
    case STALLMAP_FORMAT_HTML:
        return write_html(page->profile, options, NULL, page->out, error);
    case STALLMAP_FORMAT_PPROF:
        return write_pprof(page->profile, page->out, error);
    case STALLMAP_FORMAT_FOLDED:
        return write_folded(page->profile, page->out, error);
    default:
        return fail(error, EINVAL, "there is no report format %u", options->format);
    }
}

int stallmap_profile_write(const struct stallmap_profile *profile,
                           const struct stallmap_report_options *options, FILE *out,
                           struct stallmap_error *error)
{
    struct stallmap_report_options own;
    TRY(sized_read(&own, sizeof own, options, error));
    if (!profile->finished)
        return fail(error, EINVAL, "finish the profile before writing it");
    if (own.view >= COUNT_OF(views))
        return fail(error, EINVAL, "there is no view %u", own.view);
    if (own.view == STALLMAP_VIEW_LINE && profile->options.view != own.view)
        return fail(error, EINVAL, "the line view has to be asked for when the profile is made");
    USE_C_LOCALE();
    struct page page = {profile, out, own.rows, page_columns(own.columns),
                        own.flags & STALLMAP_REPORT_NO_SOURCE};
    TRY(write_report(&page, &own, error));
    return output_finish(out, error);
}
