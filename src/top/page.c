/* A window's rows and notes as lines of text. */
#include "base/error.h"
#include "top/top.h"

int finish_page(struct stallmap_top *top, const struct stallmap_top_view *view, struct stallmap_error *error)
{
    struct sheet *sheet = &top->sheet;
    struct stallmap_top_page *page = &top->page;
    if (sheet->out_of_memory || !sheet->kept_columns.count)
        return fail_memory(error);
    if (sheet->sort_column && view->sort_column)
        sheet->sort_column = MIN(view->sort_column, sheet->kept_columns.count);
    sheet->reverse = view->reverse;
    sheet->text_width = view->columns;
    AUTO_FREE char *written = NULL;
    size_t size;
    FILE *out = open_memstream(&written, &size);
    if (out)
        sheet_write_kept(sheet, view->filter, out);
    char *lines = out && fclose(out) == 0 ? arena_string(&sheet->arena, written) : NULL;
    struct stallmap_top_row *rows = arena_array(&sheet->arena, sheet->kept_rows.count + 1, sizeof *rows);
    if (!lines || !rows || sheet->out_of_memory)
        return fail_memory(error);
    page->heading = strsep(&lines, "\n");
    for (size_t i = 0; i < sheet->kept_rows.count; i++)
        rows[i] = (struct stallmap_top_row){sheet->kept_rows.items[i].id, strsep(&lines, "\n")};
    page->rows = rows;
    page->row_count = sheet->kept_rows.count;
    page->column_count = (unsigned)sheet->kept_columns.count;
    page->sort_column = (unsigned)sheet->sort_column;
    page->notes = sheet->notes.items;
    page->note_count = sheet->notes.count;
    return 0;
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
