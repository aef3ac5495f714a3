#include "base/sheet.h"

#include <inttypes.h>
#include <math.h>
#include <wchar.h>

enum { GAP = 2, FLEXIBLE_MIN = 12, FLEXIBLE_MAX = 90, LONGEST_TEXT = 1024 };
#define ROUNDING_SLACK 1e-9

/* printf would round a half to the even digit, or by the last bit of a quotient. */
struct short_text decimal_text(double number, int decimals)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f", decimals, number + copysign(ROUNDING_SLACK, number));
    return result;
}

struct short_text percent_text(double fraction)
{
    struct short_text result = {"<0.1%"};
    double percent = 100 * fraction + ROUNDING_SLACK;
    if (percent >= 0.05 || fraction == 0)
        snprintf(result.text, sizeof result.text, "%.*f%%", fraction > 0 && percent < 0.95, percent);
    return result;
}

void put_padded(FILE *out, const char *untrusted, size_t width)
{
    struct short_text shown = printable_within(untrusted, width);
    fprintf(out, "%s%*s", shown.text, (int)(width - MIN(width, text_columns(shown.text))), "");
}

/* In a UTF-8 locale, some characters take two cells of a terminal and some none. */
size_t terminal_width(const char *text)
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

/* Spaces wait until text follows them, so that no line ends in any. */
void sheet_align(struct sheet *sheet, const char *text, int width)
{
    struct short_text cut;
    size_t room = (size_t)abs(width), used = terminal_width(text);
    for (size_t characters = room; width < 0 && used > room && characters >= 4; characters--) {
        cut = printable_within(text, characters);
        if (terminal_width(cut.text) <= room || characters == 4)
            used = terminal_width(text = cut.text);
    }
    int padding = (int)(room - MIN(room, used));
    sheet->owed_spaces += width > 0 || !*text ? padding : 0;
    if (*text) {
        for (; sheet->owed_spaces; sheet->owed_spaces--)
            putc_unlocked(' ', sheet->out);
        fputs(text, sheet->out);
        sheet->owed_spaces = width < 0 ? padding : 0;
    }
    sheet->owed_spaces += sheet->narrow ? 1 : GAP;
}

void sheet_end_row(struct sheet *sheet)
{
    if (sheet->format == STALLMAP_FORMAT_JSON) {
        fputs(sheet->rows ? ",\n    " : "\n    ", sheet->out);
        sheet->out_of_memory |= !sheet->row;
        json_dumpf(sheet->row, sheet->out, JSON_REAL_PRECISION(15));
        json_decref(sheet->row);
        sheet->row = NULL;
    } else {
        putc('\n', sheet->out);
    }
    sheet->column = 0;
    sheet->owed_spaces = 0;
    sheet->rows++;
}

static void set_key(struct sheet *sheet, const char *key, json_t *value)
{
    sheet->row = sheet->row ? sheet->row : json_object();
    sheet->out_of_memory |= json_object_set_new(sheet->row, key, value) != 0;
}

/* One value in the form of each format. */
struct cell_forms {
    const char *readable; /* NULL shows as "-" */
    const char *exact;    /* for CSV, where NULL leaves the cell empty */
    json_t *json;         /* is taken */
    double rank;
    bool is_number; /* so no formula, though it may begin with "-" */
};

static void keep_cell(struct sheet *sheet, const char *untrusted, double rank)
{
    char safe[LONGEST_TEXT];
    const char *text = arena_string(&sheet->arena, stallmap_printable(untrusted, safe, sizeof safe));
    sheet->out_of_memory |= !text || !vec_push(&sheet->kept_cells, (struct kept_cell){text, rank});
}

static void put_cell(struct sheet *sheet, struct cell_forms cell)
{
    const struct column *column =
        sheet->columns ? &sheet->columns[sheet->column] : &(struct column){.key = ""};
    const char *readable = cell.readable ? cell.readable : "-";
    if (!sheet->out) {
        keep_cell(sheet, readable, cell.rank);
    } else if (!(sheet->format == STALLMAP_FORMAT_TEXT ? column->title : column->key)) {
        json_decref(cell.json);
    } else if (sheet->format == STALLMAP_FORMAT_TEXT) {
        int width = column->width == FLEXIBLE ? -sheet->flexible_width : column->width;
        sheet_align(sheet,
                    (width < 0 ? printable_within(readable, (size_t)-width) : printable(readable)).text,
                    width);
    } else if (sheet->format == STALLMAP_FORMAT_CSV) {
        if (sheet->owed_spaces++)
            putc(',', sheet->out);
        if (cell.exact && cell.is_number)
            fputs(cell.exact, sheet->out);
        else if (cell.exact)
            csv_write_text(sheet->out, cell.exact);
    } else {
        set_key(sheet, column->key, cell.json);
    }
    if (sheet->columns && ++sheet->column == sheet->column_count)
        sheet_end_row(sheet);
}

#define IF_JSON(sheet, value) ((sheet)->format == STALLMAP_FORMAT_JSON ? (value) : NULL)

void sheet_begin_counted(struct sheet *sheet, const struct column *columns, size_t count)
{
    sheet->columns = columns;
    sheet->column_count = count;
    int left = (int)sheet->text_width + GAP, flexible = 0;
    for (size_t i = 0; i < count; i++) {
        left -= columns[i].title ? abs(columns[i].width) + GAP : 0;
        flexible += columns[i].title && columns[i].width == FLEXIBLE;
    }
    sheet->flexible_width = MIN(MAX(left / MAX(flexible, 1), FLEXIBLE_MIN), FLEXIBLE_MAX);
    for (size_t i = 0; i < count && sheet->format != STALLMAP_FORMAT_JSON; i++)
        put_cell(sheet, (struct cell_forms){.readable = columns[i].title, .exact = columns[i].key});
    sheet->rows = 0;
}

struct sheet sheet_of_csv(FILE *out, const char *heading)
{
    if (heading)
        fprintf(out, "%s\n", heading);
    return (struct sheet){.out = out, .format = STALLMAP_FORMAT_CSV};
}

bool sheet_has_room(const struct sheet *sheet)
{
    return sheet->rows < sheet->row_limit;
}

void sheet_ranked(struct sheet *sheet, const char *text, double rank)
{
    put_cell(sheet, (struct cell_forms){text, text, IF_JSON(sheet, json_text(text)), rank, false});
}

void sheet_text(struct sheet *sheet, const char *untrusted)
{
    sheet_ranked(sheet, untrusted, 0);
}

void sheet_count(struct sheet *sheet, uint64_t count)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, count);
    put_cell(sheet, (struct cell_forms){digits, digits,
                                        IF_JSON(sheet, json_integer((json_int_t)MIN(count, INT64_MAX))),
                                        (double)count, true});
}

void sheet_count_if(struct sheet *sheet, bool measured, uint64_t count)
{
    if (measured)
        sheet_count(sheet, count);
    else
        sheet_text(sheet, NULL);
}

void sheet_json_count(struct sheet *sheet, const char *key, bool measured, uint64_t count)
{
    if (sheet->format == STALLMAP_FORMAT_JSON)
        set_key(sheet, key, json_count(measured ? (double)count : NAN));
}

static void put_real(struct sheet *sheet, double number, const char *readable, const char *format)
{
    char exact[400];
    snprintf(exact, sizeof exact, format, number);
    put_cell(sheet, (struct cell_forms){!isfinite(number) ? NULL
                                        : readable        ? readable
                                                          : exact,
                                        isfinite(number) ? exact : NULL, IF_JSON(sheet, json_measure(number)),
                                        number, true});
}

void sheet_real(struct sheet *sheet, const char *format, double number)
{
    put_real(sheet, number, NULL, format);
}

/* Whole numbers print several times faster than doubles, and are the same in every locale. */
void sheet_decimal(struct sheet *sheet, double number, int decimals)
{
    char digits[48] = "inf";
    long long unit = decimals == 2 ? 100
                     : decimals    ? 10
                                   : 1,
              units = number >= 0 && number < 1e15 ? llround(number * (double)unit) : -1;
    if (units >= 0)
        snprintf(digits, sizeof digits, decimals ? "%lld.%0*lld" : "%lld", units / unit, MIN(decimals, 2),
                 units % unit);
    const char *text = isnan(number) ? NULL : digits;
    put_cell(sheet, (struct cell_forms){text, text, IF_JSON(sheet, json_measure(number)), number, true});
}

void sheet_size(struct sheet *sheet, double bytes)
{
    put_real(sheet, bytes >= 0 ? bytes : NAN, size_text(bytes >= 0 ? (uint64_t)bytes : 0).text, "%.0f");
}

void sheet_share(struct sheet *sheet, double fraction)
{
    put_real(sheet, fraction, percent_text(fraction).text, "%.6g");
}

void sheet_number(struct sheet *sheet, double number)
{
    put_real(sheet, number, decimal_text(number, number < 10 ? 2 : number < 100).text, "%.6g");
}

void sheet_hex(struct sheet *sheet, bool measured, uint64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "0x%" PRIx64, number);
    sheet_text(sheet, measured ? digits : NULL);
}
