#include "top/grid.h"

#include "base/error.h"
#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <wchar.h>

enum { NARROWEST_NUMBER = 6, NARROWEST_NAME = 8, WIDEST_NAME = 200, LONGEST_TEXT = 1024, GAP = 1 };

void grid_free(struct grid *grid)
{
    vec_free(&grid->columns);
    vec_free(&grid->cells);
    vec_free(&grid->rows);
    vec_free(&grid->notes);
    arena_free(&grid->arena);
    *grid = (struct grid){0};
}

const char *grid_format(struct grid *grid, const char *format, ...)
{
    char raw[LONGEST_TEXT], safe[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    const char *kept = arena_string(&grid->arena, stallmap_printable(raw, safe, sizeof safe));
    grid->failed |= !kept;
    return kept ? kept : "";
}

void grid_note(struct grid *grid, const char *untrusted)
{
    if (untrusted && *untrusted)
        grid->failed |= !vec_push(&grid->notes, grid_format(grid, "%s", untrusted));
}

void grid_column(struct grid *grid, const char *heading, enum column_kind kind)
{
    grid->failed |= !vec_push(&grid->columns, (struct grid_column){.heading = heading, .kind = kind});
}

void grid_sort_by_last(struct grid *grid)
{
    grid->page.sort_column = (unsigned)grid->columns.count;
}

void grid_row(struct grid *grid, uint64_t id)
{
    grid->failed |= !vec_push(&grid->rows, (struct grid_row){id, grid->cells.count});
}

void grid_cell(struct grid *grid, const char *safe_text, double value)
{
    grid->failed |= !vec_push(&grid->cells, (struct grid_cell){safe_text, value});
}

void grid_name(struct grid *grid, const char *untrusted)
{
    grid_cell(grid, untrusted ? grid_format(grid, "%s", untrusted) : "-", 0);
}

/* Whole numbers print several times faster than doubles, and are the same in every locale. */
void grid_number(struct grid *grid, double value, int decimals)
{
    if (!(value >= 0 && value < 1e15)) {
        grid_cell(grid, isnan(value) ? "-" : "inf", value);
        return;
    }
    long long unit = decimals == 2 ? 100 : decimals ? 10 : 1, units = llround(value * (double)unit);
    grid_cell(grid,
              decimals ? grid_format(grid, "%lld.%0*lld", units / unit, decimals, units % unit)
                       : grid_format(grid, "%lld", units),
              value);
}

void grid_size(struct grid *grid, double bytes)
{
    grid_cell(grid, bytes >= 0 ? grid_format(grid, "%s", size_text((uint64_t)bytes).text) : "-", bytes);
}

static bool row_matches(const struct grid *grid, const struct grid_row *row, const char *filter)
{
    for (size_t i = 0; i < grid->columns.count; i++) {
        enum column_kind kind = grid->columns.items[i].kind;
        if ((kind == COLUMN_ID || kind == COLUMN_NAME) &&
            strcasestr(grid->cells.items[row->first_cell + i].text, filter))
            return true;
    }
    return false;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct grid *grid = context;
    const struct grid_row *first = left, *second = right;
    size_t column = grid->page.sort_column - 1;
    struct grid_cell a = grid->cells.items[first->first_cell + column],
                     b = grid->cells.items[second->first_cell + column];
    enum column_kind kind = grid->columns.items[column].kind;
    if (!isnan(a.value) != !isnan(b.value))
        return isnan(a.value) ? 1 : -1;
    int order = kind == COLUMN_NAME ? strcasecmp(a.text, b.text)
                : kind == COLUMN_ID ? COMPARE(a.value, b.value)
                                    : COMPARE(b.value, a.value);
    return order ? (grid->reverse ? -order : order) : COMPARE(first->first_cell, second->first_cell);
}

/* In a UTF-8 locale, some characters take two cells of a terminal and some none. */
static size_t width_of(const char *text)
{
    size_t length = 0;
    while (text[length] > 0 && text[length] < 0x7f)
        length++;
    if (!text[length])
        return length;
    wchar_t wide[LONGEST_TEXT];
    size_t count = mbstowcs(wide, text, COUNT_OF(wide));
    int width = count < COUNT_OF(wide) ? wcswidth(wide, count) : -1;
    return width >= 0 ? (size_t)width : text_columns(text);
}

static size_t measure_columns(struct grid *grid)
{
    size_t total = 0;
    for (size_t i = 0; i < grid->columns.count; i++) {
        struct grid_column *column = &grid->columns.items[i];
        column->width =
            MAX(strlen(column->heading) + 1, NARROWEST_NUMBER); /* with room for the sorting mark */
        VEC_EACH (row, &grid->rows) {
            size_t width = width_of(grid->cells.items[row->first_cell + i].text);
            column->width = MAX(column->width, MIN(width, WIDEST_NAME));
        }
        total += column->width + GAP;
    }
    return total - GAP;
}

static size_t leave_out(struct grid_column *column)
{
    size_t freed = column->width + GAP;
    column->width = 0;
    return freed;
}

static void fit_columns(struct grid *grid, size_t room)
{
    struct grid_column *columns = grid->columns.items;
    size_t total = measure_columns(grid);
    if (!room || total <= room)
        return;
    for (size_t i = 0; i < grid->columns.count; i++)
        if (columns[i].kind == COLUMN_ABSENT && i + 1 != grid->page.sort_column)
            total -= leave_out(&columns[i]);
    for (size_t i = grid->columns.count; total > room && columns[--i].kind == COLUMN_EXTRA;)
        total -= leave_out(&columns[i]);
    for (; total > room; total--) {
        struct grid_column *widest = NULL;
        VEC_EACH (column, &grid->columns)
            if (column->kind == COLUMN_NAME && column->width > (widest ? widest->width : NARROWEST_NAME))
                widest = column;
        if (!widest)
            break;
        widest->width--;
    }
}

static char *append_cell(char *end, const char *text, const struct grid_column *column)
{
    struct short_text cut;
    size_t width = width_of(text);
    for (size_t characters = column->width; width > column->width && characters >= 4; characters--) {
        cut = printable_within(text, characters);
        if (width_of(cut.text) <= column->width || characters == 4) {
            text = cut.text;
            width = width_of(text);
            break;
        }
    }
    size_t padding = column->width - MIN(width, column->width),
           before = column->kind == COLUMN_NAME ? 0 : padding;
    end = stpcpy((char *)memset(end, ' ', before) + before, text);
    return (char *)memset(end, ' ', padding - before + GAP) + padding - before + GAP;
}

/* `cells` is NULL for the heading. `buffer` has room for any line. */
static const char *line_of(struct grid *grid, const struct grid_cell *cells, char *buffer)
{
    char *end = buffer;
    for (size_t i = 0; i < grid->columns.count; i++) {
        const struct grid_column *column = &grid->columns.items[i];
        if (!column->width)
            continue;
        const char *mark = i + 1 == grid->page.sort_column ? "*" : "";
        end = append_cell(end, cells ? cells[i].text : grid_format(grid, "%s%s", mark, column->heading),
                          column);
    }
    while (end > buffer && end[-1] == ' ')
        end--;
    *end = '\0';
    const char *line = arena_string(&grid->arena, buffer);
    grid->failed |= !line;
    return line;
}

static void choose_rows(struct grid *grid, const struct stallmap_top_view *view)
{
    size_t kept = 0;
    VEC_EACH (row, &grid->rows)
        if (!view->filter || row_matches(grid, row, view->filter))
            grid->rows.items[kept++] = *row;
    grid->rows.count = kept;
    grid->reverse = view->reverse;
    if (grid->page.sort_column && view->sort_column)
        grid->page.sort_column = MIN(view->sort_column, grid->page.column_count);
    if (grid->page.sort_column && kept)
        qsort_r(grid->rows.items, kept, sizeof *grid->rows.items, compare_rows, grid);
}

int grid_finish(struct grid *grid, const struct stallmap_top_view *view, struct stallmap_error *error)
{
    AUTO_FREE char *buffer = malloc(grid->columns.count * (LONGEST_TEXT + WIDEST_NAME + GAP) + 1);
    struct stallmap_top_row *rows = arena_array(&grid->arena, grid->rows.count + 1, sizeof *rows);
    if (grid->failed || !buffer || !rows || !grid->columns.count)
        return fail_memory(error);
    grid->page.column_count = (unsigned)grid->columns.count;
    choose_rows(grid, view);
    fit_columns(grid, view->columns);
    grid->page.heading = line_of(grid, NULL, buffer);
    for (size_t i = 0; i < grid->rows.count; i++) {
        const struct grid_row *row = &grid->rows.items[i];
        rows[i] =
            (struct stallmap_top_row){row->id, line_of(grid, grid->cells.items + row->first_cell, buffer)};
    }
    grid->page.rows = rows;
    grid->page.row_count = grid->rows.count;
    grid->page.notes = grid->notes.items;
    grid->page.note_count = grid->notes.count;
    return grid->failed ? fail_memory(error) : 0;
}

int stallmap_top_write_page(const struct stallmap_top_page *page, FILE *out, struct stallmap_error *error)
{
    fprintf(out, "*** %s\n%s\n", page->title, page->heading);
    for (size_t i = 0; i < page->row_count; i++) {
        fputs(page->rows[i].text, out);
        putc('\n', out);
    }
    for (size_t i = 0; i < page->note_count; i++)
        fprintf(out, "%s\n", page->notes[i]);
    putc('\n', out);
    return output_finish(out, error);
}
