/* A table written row by row as aligned text, CSV or the items of a JSON array. */
#ifndef RENDER_SHEET_H
#define RENDER_SHEET_H

#include "base/text.h"

enum { FLEXIBLE = 0 };

struct column {
    const char *key;   /* in CSV and JSON; NULL for a column that is only in text */
    const char *title; /* in text; NULL for a column that is only in the other formats */
    int width;         /* in text: negative to align left; FLEXIBLE columns share what is left */
};

struct sheet {
    FILE *out;
    enum stallmap_format format;
    size_t row_limit, text_width;

    const struct column *columns;
    size_t column_count, column, rows;
    int flexible_width, owed_spaces;
    json_t *row;
    bool out_of_memory;
};

#define sheet_begin(sheet, columns) sheet_begin_counted(sheet, columns, sizeof(columns) / sizeof *(columns))
void sheet_begin_counted(struct sheet *sheet, const struct column *columns, size_t count);
bool sheet_has_room(const struct sheet *sheet);

/* Each fills the next cell. NULL and NAN stand for "not measured". */
void sheet_text(struct sheet *sheet, const char *untrusted);
void sheet_count(struct sheet *sheet, uint64_t count);
void sheet_count_if(struct sheet *sheet, bool measured, uint64_t count);
void sheet_share(struct sheet *sheet, double fraction);
void sheet_number(struct sheet *sheet, double number);
void sheet_hex(struct sheet *sheet, bool measured, uint64_t number);
/* Before a row's last cell. Names repeat, so a JSON row also gets its object's place in the report's list. */
struct object;
void sheet_object_index(struct sheet *sheet, const struct object *object);

/* "46%", "0.4%", "<0.1%". */
struct short_text percent_text(double fraction);
/* Writes untrusted text, cut or padded to `width` characters. */
void put_padded(FILE *out, const char *untrusted, size_t width);

#endif
