/* The call chains behind an event, or behind the accesses to one memory area. */
#include "base/intern.h"
#include "top/top.h"

#include <inttypes.h>

enum { MOST_CHAINS = 30, MOST_FRAMES = 32, MOST_NAMED = 2000 };

struct chain_row {
    const void *key; /* a chain; once they are merged, their interned frames */
    double samples;
    size_t frame_count;
};

static bool is_wanted(const struct data_sample *sample, const struct stallmap_top_view *view,
                      const struct area *area, bool by_event)
{
    if (!sample->chain || (view->tid && sample->tid != view->tid))
        return false;
    if (view->window == STALLMAP_TOP_AREA_CHAINS)
        return area && sample->has_address && sample->address >= area->start && sample->address < area->end;
    if (by_event || view->event == STALLMAP_TOP_CYCLES)
        return true;
    return view->event != STALLMAP_TOP_INSTRUCTIONS && is_placed(sample) &&
           is_remote(sample) == (view->event == STALLMAP_TOP_REMOTE);
}

static int by_samples(const void *a, const void *b)
{
    return COMPARE(((const struct chain_row *)b)->samples, ((const struct chain_row *)a)->samples);
}

/* The table can no longer be searched. */
static size_t sort_and_limit(struct table *rows, size_t limit)
{
    if (rows->count)
        qsort(rows->rows, rows->count, sizeof(struct chain_row), by_samples);
    return MIN(rows->count, limit);
}

/* Chains that differ only in their instructions read the same, so they become one. */
static bool merge_by_names(struct stallmap_top *top, struct table *chains, struct intern_pool *pool,
                           struct table *merged)
{
    const struct chain_row *rows = chains->rows;
    for (size_t i = 0, count = sort_and_limit(chains, MOST_NAMED); i < count; i++) {
        struct frame frames[MOST_FRAMES];
        const char *lines[MOST_FRAMES];
        size_t depth = data_sampler_frames(focus_sampler(top), rows[i].key, frames, MOST_FRAMES);
        for (size_t at = 0; at < depth; at++) {
            const struct frame *frame = &frames[at];
            lines[at] = frame->file ? intern_format(pool, "%s %s:%u", frame->function,
                                                    file_name_of(frame->file), frame->line)
                                    : intern(pool, frame->function);
            if (!lines[at])
                return false;
        }
        if (!depth)
            continue;
        const void *key = intern_bytes(pool, lines, depth * sizeof *lines);
        struct chain_row *row = key ? table_get(merged, &key, NULL) : NULL;
        if (!row)
            return false;
        row->samples += rows[i].samples;
        row->frame_count = depth;
    }
    return true;
}

static void add_chain_rows(struct sheet *sheet, struct table *merged, double total)
{
    const struct chain_row *rows = merged->rows;
    for (size_t i = 0, count = sort_and_limit(merged, MOST_CHAINS); i < count; i++) {
        const char *const *lines = rows[i].key;
        for (size_t at = 0; at < rows[i].frame_count; at++) {
            sheet_row(sheet, sheet->kept_rows.count);
            if (at)
                sheet_ranked(sheet, "", 0);
            else
                sheet_decimal(sheet, 100 * rows[i].samples / total, 1);
            sheet_text(sheet, sheet_string(sheet, "%s%s", at ? "  < " : "", lines[at]));
        }
    }
}

static void describe(struct stallmap_top *top, const struct stallmap_top_view *view, bool by_event)
{
    static const char *const events[] = {"RMA", "LMA", "cycles", "instructions"};
    static const char *const samples[] = {"remote samples", "local samples", "all samples", "instructions"};
    struct sheet *sheet = &top->sheet;
    const char *subject = view->window == STALLMAP_TOP_AREA_CHAINS
                              ? sheet_string(sheet, "area %" PRIx64, view->address)
                              : (by_event ? events : samples)[view->event];
    top->page.title = sheet_string(sheet, "Call chains of %s: %s", task_title(top, view), subject);
    if (top->focus.chain_refusal.code)
        sheet_note(sheet, "%s", top->focus.chain_refusal.message);
    if (!by_event && view->window == STALLMAP_TOP_CHAINS && view->event == STALLMAP_TOP_INSTRUCTIONS)
        sheet_note(sheet, "Instructions cannot be counted here.");
    if (!by_event)
        add_sample_notes(top);
}

void fill_chains(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct sheet *sheet = &top->sheet;
    const struct area *area = view->window == STALLMAP_TOP_AREA_CHAINS ? focus_area(top, view) : NULL;
    bool by_event = top->focus.chain_sampler;
    AUTO_TABLE struct table chains = TABLE_OF(struct chain_row, key), merged = chains;
    struct intern_pool pool = {0};
    double total = 0;
    describe(top, view, by_event);
    sheet_column(sheet, "SHARE%", COLUMN_NUMBER);
    sheet_column(sheet, "CALL CHAIN", COLUMN_NAME);
    VEC_EACH (sample, by_event ? &top->focus.event_samples : &top->focus.samples) {
        if (!is_wanted(sample, view, area, by_event))
            continue;
        struct chain_row *row = table_get(&chains, &sample->chain, NULL);
        if (row)
            row->samples++;
        sheet->out_of_memory |= !row;
        total++;
    }
    sheet->out_of_memory |= !merge_by_names(top, &chains, &pool, &merged);
    add_chain_rows(sheet, &merged, total);
    intern_pool_free(&pool);
}
