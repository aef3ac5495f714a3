/* A table that is filled cell by cell and comes out as aligned text, CSV or the items of a JSON array. With
 * `out` set, each row is written as it is filled. Without, the rows are kept, to be filtered, sorted and
 * fitted to a width first. Running out of memory is remembered. */
#ifndef BASE_SHEET_H
#define BASE_SHEET_H

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"

enum { FLEXIBLE = 0 };

struct column {
    const char *key;   /* in CSV and JSON; NULL for a column that is only in text */
    const char *title; /* in text; NULL for a column that is only in the other formats */
    int width;         /* in text: negative to align left; FLEXIBLE columns share what is left */
};

/* Of a sheet that keeps its rows. */
enum column_kind {
    COLUMN_NUMBER, /* sorts largest first */
    COLUMN_ID,     /* sorts smallest first, and is searched by the filter */
    COLUMN_NAME,   /* is searched too, and gives way when the line is short */
    COLUMN_ABSENT, /* a number that this machine cannot give; the first to go when the line is short */
    COLUMN_EXTRA,  /* a number at the end of the line that is left out when the line is short */
};

struct kept_column {
    const char *title;
    enum column_kind kind;
    size_t width; /* 0 if it is left out */
};

struct kept_cell {
    const char *text;
    double rank; /* NAN sorts last */
};

struct kept_row {
    uint64_t id;
    size_t first_cell;
};

struct sheet {
    FILE *out;
    enum stallmap_format format;
    size_t row_limit, text_width;
    bool narrow; /* one space between columns, not two */

    const struct column *columns; /* NULL for CSV whose rows are ended by sheet_end_row */
    size_t column_count, column, rows;
    int flexible_width, owed_spaces;
    json_t *row;
    bool out_of_memory;

    VEC(struct kept_column) kept_columns;
    VEC(struct kept_cell) kept_cells;
    VEC(struct kept_row) kept_rows;
    VEC(const char *) notes; /* the lines below it */
    size_t sort_column;      /* from 1; 0 for none */
    bool reverse;
    struct arena arena;
};

#define sheet_begin(sheet, columns) sheet_begin_counted(sheet, columns, sizeof(columns) / sizeof *(columns))
void sheet_begin_counted(struct sheet *sheet, const struct column *columns, size_t count);
bool sheet_has_room(const struct sheet *sheet);

/* CSV whose columns are not fixed. `heading` is written as it is, unless it is NULL. */
struct sheet sheet_of_csv(FILE *out, const char *heading);
void sheet_end_row(struct sheet *sheet);

/* Each fills the next cell. NULL and NAN stand for "not measured". */
void sheet_text(struct sheet *sheet, const char *untrusted);
void sheet_count(struct sheet *sheet, uint64_t count);
void sheet_count_if(struct sheet *sheet, bool measured, uint64_t count);
void sheet_share(struct sheet *sheet, double fraction);
void sheet_number(struct sheet *sheet, double number);
void sheet_real(struct sheet *sheet, const char *format, double number); /* by a printf format */
void sheet_decimal(struct sheet *sheet, double number, int decimals);    /* up to 2 */
void sheet_size(struct sheet *sheet, double bytes);
void sheet_hex(struct sheet *sheet, bool measured, uint64_t number);
void sheet_ranked(struct sheet *sheet, const char *text, double rank); /* sorts by `rank` */
/* Adds a key that has no column to a JSON row, before its last cell. */
void sheet_json_count(struct sheet *sheet, const char *key, bool measured, uint64_t count);

/* Writes safe text in a column of a text row, aligned as `width` says in struct column. */
void sheet_align(struct sheet *sheet, const char *text, int width);

/* sheet_layout.c: kept rows. Follow each sheet_row with one cell for each column. */
void sheet_column(struct sheet *sheet, const char *title, enum column_kind kind);
void sheet_sort_by_last(struct sheet *sheet); /* the column that was added last */
void sheet_row(struct sheet *sheet, uint64_t id);
void sheet_note(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2, 3); /* unless it is empty */
/* The result is safe on a terminal, and lasts as long as the sheet. */
const char *sheet_string(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2, 3);
/* Leaves the rows that match `filter`, which may be NULL, in order, and writes their heading and them. */
void sheet_write_kept(struct sheet *sheet, const char *filter, FILE *out);
void sheet_free(struct sheet *sheet);

/* Both round a half up. The HTML report must round alike: see render/html/page/words.js. */
struct short_text decimal_text(double number, int decimals);
struct short_text percent_text(double fraction); /* "46%", "0.4%", "<0.1%" */
/* Writes untrusted text, cut or padded to `width` characters. */
void put_padded(FILE *out, const char *untrusted, size_t width);
/* The cells of a terminal that safe text takes, in this thread's locale. */
size_t terminal_width(const char *text);

#endif
