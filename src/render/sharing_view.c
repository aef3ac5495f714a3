/* Lists each contended cache line with its sides, and draws who shares with whom. */
#include "analyze/hardware.h"
#include "render/render.h"

#include <inttypes.h>

enum { USUAL_LINES = 5, USUAL_SIDES = 8, MATRIX_MAX = 10 };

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
            sheet_frame(sheet, side->location->own);
            sheet_text(sheet, side->object->variable);
        }
    }
}

static void put_line(const struct page *page, const struct contended_line *line)
{
    static const struct column columns[] = {
        {NULL, "  thread", 8}, {NULL, "does", -13}, {NULL, "data", FLEXIBLE},
        {NULL, "bytes", 7},    {NULL, "seen", 6},   {NULL, "where", FLEXIBLE},
    };
    fprintf(page->out, "%s sharing, %s of %s: line 0x%" PRIx64 ", %zu threads, caught together %s times",
            line->is_false ? "False" : "True",
            percent_text(ranking_share(page->profile, line->sides->object, line->samples)).text,
            share_noun(page->profile), line->address, line->thread_count, count_text(line->meetings).text);
    if (line->hitm)
        fprintf(page->out, ", %s HITM", count_text(line->hitm).text);
    putc('\n', page->out);
    struct sheet sheet = {
        .out = page->out, .row_limit = page->rows ? SIZE_MAX : USUAL_SIDES, .text_width = page->columns};
    sheet_begin(&sheet, columns);
    for (const struct side *side = line->sides;
         side < line->sides + line->side_count && sheet_has_room(&sheet); side++) {
        sheet_count(&sheet, side->thread->tid);
        sheet_text(&sheet, side->locked ? "writes atomic" : side->write ? "writes" : "reads");
        sheet_text(&sheet, side_text(side).text);
        sheet_text(&sheet, side->size
                               ? phrase("%u-%u", side->line_offset, side->line_offset + side->size - 1).text
                               : phrase("%u", side->line_offset).text);
        sheet_count(&sheet, side->samples + side->hits);
        sheet_text(&sheet, location_text(side->location, (size_t)sheet.flexible_width).text);
    }
    if (sheet.rows < line->side_count)
        fprintf(page->out, "  and %zu more accesses (--top N)\n", line->side_count - sheet.rows);
    putc('\n', page->out);
}

static size_t index_of(const struct profile_thread **threads, size_t *count,
                       const struct profile_thread *thread)
{
    size_t index = 0;
    while (index < *count && threads[index] != thread)
        index++;
    if (index == *count && index < MATRIX_MAX)
        threads[(*count)++] = thread;
    return index;
}

static void put_matrix(const struct page *page)
{
    const struct profile_thread *threads[MATRIX_MAX];
    const struct thread_pair *cells[MATRIX_MAX + 1][MATRIX_MAX + 1] = {0};
    size_t count = 0;
    VEC_EACH (pair, &page->profile->pairs) {
        size_t row = index_of(threads, &count, pair->key.first),
               column = index_of(threads, &count, pair->key.second);
        cells[row][column] = cells[column][row] = pair;
    }
    fprintf(page->out, "Who shares with whom: times caught together, mostly falsely (f) or truly (t)%s\n%8s",
            count == MATRIX_MAX ? "; the busiest threads" : "", "");
    for (size_t column = 0; column < count; column++)
        fprintf(page->out, " %7u", threads[column]->tid);
    for (size_t row = 0; row < count; row++) {
        fprintf(page->out, "\n%8u", threads[row]->tid);
        for (size_t column = 0; column < count; column++) {
            const struct thread_pair *pair = cells[row][column];
            if (pair)
                fprintf(page->out, " %6" PRIu64 "%c", pair->false_meetings + pair->true_meetings,
                        pair->false_meetings > pair->true_meetings ? 'f' : 't');
            else
                fprintf(page->out, " %7s", ".");
        }
    }
    putc('\n', page->out);
}

bool draw_sharing(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    size_t shown = MIN(profile->contended.count, page->rows ?: USUAL_LINES);
    for (size_t i = 0; i < shown; i++)
        put_line(page, &profile->contended.items[i]);
    if (shown < profile->contended.count)
        fprintf(page->out, "%zu more lines (--top N)\n\n", profile->contended.count - shown);
    if (profile->contended.count)
        put_matrix(page);
    else if (!profile->with_address.count)
        fputs("Not measured: no sample has a data address.\n", page->out);
    else
        put_wrapped(page, 0,
                    "No contended line was found among %s addressed samples and %s watchpoint hits%s.",
                    count_text(profile->with_address.count).text, count_text(profile->watch_hits).text,
                    profile->watch_hits || profile->listed_threads < 2
                        ? ""
                        : ", so a thread that is rarely sampled could be missed");
    put_advice_on(page, 1u << ADVICE_FALSE_SHARING | 1u << ADVICE_TRUE_SHARING);
    return true;
}
