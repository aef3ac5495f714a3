/* Filters and sorts the rows that a sheet has kept, and fits its columns to a width. */
#include "base/sheet.h"

#include <math.h>

enum { NARROWEST_NUMBER = 6, NARROWEST_NAME = 8, WIDEST_NAME = 200, LONGEST_TEXT = 1024, GAP = 1 };

void sheet_free(struct sheet *sheet)
{
    vec_free(&sheet->kept_columns);
    vec_free(&sheet->kept_cells);
    vec_free(&sheet->kept_rows);
    vec_free(&sheet->notes);
    arena_free(&sheet->arena);
    *sheet = (struct sheet){0};
}

const char *sheet_string(struct sheet *sheet, const char *format, ...)
{
    char raw[LONGEST_TEXT], safe[LONGEST_TEXT];
    FORMAT_INTO(raw, format);
    const char *kept = arena_string(&sheet->arena, stallmap_printable(raw, safe, sizeof safe));
    sheet->out_of_memory |= !kept;
    return kept ? kept : "";
}

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    char text[LONGEST_TEXT];
    if (FORMAT_INTO(text, format) > 0)
        sheet->out_of_memory |= !vec_push(&sheet->notes, sheet_string(sheet, "%s", text));
}

void sheet_column(struct sheet *sheet, const char *title, enum column_kind kind)
{
    sheet->out_of_memory |=
        !vec_push(&sheet->kept_columns, (struct kept_column){.title = title, .kind = kind});
}

void sheet_sort_by_last(struct sheet *sheet)
{
    sheet->sort_column = sheet->kept_columns.count;
}

void sheet_row(struct sheet *sheet, uint64_t id)
{
    sheet->out_of_memory |= !vec_push(&sheet->kept_rows, (struct kept_row){id, sheet->kept_cells.count});
}

static bool row_matches(const struct sheet *sheet, const struct kept_row *row, const char *filter)
{
    for (size_t i = 0; i < sheet->kept_columns.count; i++) {
        enum column_kind kind = sheet->kept_columns.items[i].kind;
        if ((kind == COLUMN_ID || kind == COLUMN_NAME) &&
            strcasestr(sheet->kept_cells.items[row->first_cell + i].text, filter))
            return true;
    }
    return false;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sheet *sheet = context;
    const struct kept_row *first = left, *second = right;
    size_t column = sheet->sort_column - 1;
    struct kept_cell a = sheet->kept_cells.items[first->first_cell + column],
                     b = sheet->kept_cells.items[second->first_cell + column];
    enum column_kind kind = sheet->kept_columns.items[column].kind;
    if (!isnan(a.rank) != !isnan(b.rank))
        return isnan(a.rank) ? 1 : -1;
    int order = kind == COLUMN_NAME ? strcasecmp(a.text, b.text)
                : kind == COLUMN_ID ? COMPARE(a.rank, b.rank)
                                    : COMPARE(b.rank, a.rank);
    return order ? (sheet->reverse ? -order : order) : COMPARE(first->first_cell, second->first_cell);
}

static size_t measure_columns(struct sheet *sheet)
{
    size_t total = 0;
    for (size_t i = 0; i < sheet->kept_columns.count; i++) {
        struct kept_column *column = &sheet->kept_columns.items[i];
        column->width = MAX(strlen(column->title) + 1, NARROWEST_NUMBER); /* with room for the sorting mark */
        VEC_EACH (row, &sheet->kept_rows) {
            size_t width = terminal_width(sheet->kept_cells.items[row->first_cell + i].text);
            column->width = MAX(column->width, MIN(width, WIDEST_NAME));
        }
        total += column->width + GAP;
    }
    return total - GAP;
}

static size_t leave_out(struct kept_column *column)
{
    size_t freed = column->width + GAP;
    column->width = 0;
    return freed;
}

static void fit_columns(struct sheet *sheet, size_t room)
{
    struct kept_column *columns = sheet->kept_columns.items;
    size_t total = measure_columns(sheet);
    if (!room || total <= room)
        return;
    for (size_t i = 0; i < sheet->kept_columns.count; i++)
        if (columns[i].kind == COLUMN_ABSENT && i + 1 != sheet->sort_column)
            total -= leave_out(&columns[i]);
    for (size_t i = sheet->kept_columns.count; total > room && columns[--i].kind == COLUMN_EXTRA;)
        total -= leave_out(&columns[i]);
    for (; total > room; total--) {
        struct kept_column *widest = NULL;
        VEC_EACH (column, &sheet->kept_columns)
            if (column->kind == COLUMN_NAME && column->width > (widest ? widest->width : NARROWEST_NAME))
                widest = column;
        if (!widest)
            break;
        widest->width--;
    }
}

/* `cells` is NULL for the heading. */
static void write_line(struct sheet *sheet, const struct kept_cell *cells)
{
    for (size_t i = 0; i < sheet->kept_columns.count; i++) {
        const struct kept_column *column = &sheet->kept_columns.items[i];
        if (column->width)
            sheet_align(
                sheet,
                cells ? cells[i].text
                      : sheet_string(sheet, "%s%s", i + 1 == sheet->sort_column ? "*" : "", column->title),
                column->kind == COLUMN_NAME ? -(int)column->width : (int)column->width);
    }
    sheet_end_row(sheet);
}

void sheet_write_kept(struct sheet *sheet, const char *filter, FILE *out)
{
    size_t kept = 0;
    VEC_EACH (row, &sheet->kept_rows)
        if (!filter || row_matches(sheet, row, filter))
            sheet->kept_rows.items[kept++] = *row;
    sheet->kept_rows.count = kept;
    if (sheet->sort_column && kept)
        qsort_r(sheet->kept_rows.items, kept, sizeof *sheet->kept_rows.items, compare_rows, sheet);
    fit_columns(sheet, sheet->text_width);
    sheet->out = out;
    sheet->narrow = true;
    write_line(sheet, NULL);
    VEC_EACH (row, &sheet->kept_rows)
        write_line(sheet, sheet->kept_cells.items + row->first_cell);
    sheet->out = NULL;
}
