#include "render/sheet.h"

#include "analyze/profile.h"

#include <inttypes.h>
#include <math.h>

enum { GAP = 2, FLEXIBLE_MIN = 12, FLEXIBLE_MAX = 60 };

struct short_text percent_text(double fraction)
{
    struct short_text result = {"<0.1%"};
    if (fraction >= 0.0005 || fraction == 0)
        snprintf(result.text, sizeof result.text, "%.*f%%", fraction > 0 && fraction < 0.0095,
                 100 * fraction);
    return result;
}

void put_padded(FILE *out, const char *untrusted, size_t width)
{
    struct short_text shown = printable_within(untrusted, width);
    fprintf(out, "%s%*s", shown.text, (int)(width - MIN(width, text_columns(shown.text))), "");
}

static bool is_shown(const struct sheet *sheet)
{
    const struct column *column = &sheet->columns[sheet->column];
    return sheet->format == STALLMAP_FORMAT_TEXT ? column->title : column->key;
}

/* Spaces wait until text follows them, so that no line ends in any. */
static void put_aligned(struct sheet *sheet, const char *untrusted)
{
    int width = sheet->columns[sheet->column].width;
    width = width == FLEXIBLE ? -sheet->flexible_width : width;
    struct short_text shown = width < 0 ? printable_within(untrusted, (size_t)-width) : printable(untrusted);
    int padding = MAX(abs(width) - (int)text_columns(shown.text), 0);
    sheet->owed_spaces += width > 0 || !*shown.text ? padding : 0;
    if (*shown.text) {
        fprintf(sheet->out, "%*s%s", sheet->owed_spaces, "", shown.text);
        sheet->owed_spaces = width < 0 ? padding : 0;
    }
    sheet->owed_spaces += GAP;
}

static void end_row(struct sheet *sheet)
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

/* Takes `value`, which only JSON needs. `exact` is for CSV, where NULL leaves the cell empty. */
static void put_cell(struct sheet *sheet, const char *readable, const char *exact, json_t *value)
{
    if (!is_shown(sheet)) {
        json_decref(value);
    } else if (sheet->format == STALLMAP_FORMAT_TEXT) {
        put_aligned(sheet, readable ? readable : "-");
    } else if (sheet->format == STALLMAP_FORMAT_CSV) {
        if (sheet->owed_spaces++)
            putc(',', sheet->out);
        csv_write_text(sheet->out, exact ? exact : "");
    } else {
        set_key(sheet, sheet->columns[sheet->column].key, value);
    }
    if (++sheet->column == sheet->column_count)
        end_row(sheet);
}

void sheet_object_index(struct sheet *sheet, const struct object *object)
{
    if (sheet->format == STALLMAP_FORMAT_JSON)
        set_key(sheet, "object_index", object ? json_integer((json_int_t)object->position) : json_null());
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
        put_cell(sheet, columns[i].title, columns[i].key, NULL);
    sheet->rows = 0;
}

bool sheet_has_room(const struct sheet *sheet)
{
    return sheet->rows < sheet->row_limit;
}

void sheet_text(struct sheet *sheet, const char *untrusted)
{
    put_cell(sheet, untrusted, untrusted, IF_JSON(sheet, json_text(untrusted)));
}

void sheet_count(struct sheet *sheet, uint64_t count)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, count);
    put_cell(sheet, digits, digits, IF_JSON(sheet, json_integer((json_int_t)MIN(count, INT64_MAX))));
}

void sheet_count_if(struct sheet *sheet, bool measured, uint64_t count)
{
    if (measured)
        sheet_count(sheet, count);
    else
        sheet_text(sheet, NULL);
}

static void put_real(struct sheet *sheet, double number, const char *readable)
{
    char exact[32];
    snprintf(exact, sizeof exact, "%.6g", number);
    put_cell(sheet, isfinite(number) ? readable : NULL, isfinite(number) ? exact : NULL,
             IF_JSON(sheet, json_measure(number)));
}

void sheet_share(struct sheet *sheet, double fraction)
{
    put_real(sheet, fraction, percent_text(fraction).text);
}

void sheet_number(struct sheet *sheet, double number)
{
    char readable[32];
    snprintf(readable, sizeof readable, "%.*f", number < 10 ? 2 : number < 100, number);
    put_real(sheet, number, readable);
}

void sheet_hex(struct sheet *sheet, bool measured, uint64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "0x%" PRIx64, number);
    sheet_text(sheet, measured ? digits : NULL);
}
