/* Writes untrusted names and numbers so that no terminal, spreadsheet or locale reinterprets them. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/util.h"

#include <jansson.h>
#include <locale.h>
#include <stallmap/base.h>

/* A short string by value, for use within one expression: printf("%s", size_text(bytes).text). */
struct short_text {
    char text[256];
};

#define NO_TEXT ((struct short_text){""})

struct short_text printable(const char *untrusted);
struct short_text phrase(const char *format, ...) PRINTF_LIKE(1, 2); /* formatted, then made printable */
/* As printable, and abbreviated or cut in the middle with ".." to at most `columns` characters. */
struct short_text printable_within(const char *untrusted, size_t columns);
struct short_text size_text(uint64_t bytes);   /* "256 MiB" */
struct short_text count_text(uint64_t number); /* "15,902" */

static inline bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The number of characters in valid UTF-8. */
static inline size_t text_columns(const char *text)
{
    size_t columns = 0;
    for (; *text; text++)
        columns += !continues_character(*text);
    return columns;
}

/* Goes on from `column` of a line, breaks between words to stay within `width`, and ends the last line. A
 * line that is begun here starts at `indent`. A command in backquotes stays on one line, ready to copy. */
void write_wrapped(FILE *out, const char *untrusted, size_t column, size_t indent, size_t width);

/* One CSV cell, quoted if need be. A cell that a spreadsheet would run as a formula gains a leading '. */
void csv_write_text(FILE *out, const char *untrusted);

json_t *json_text(const char *untrusted); /* null for NULL */
json_t *json_hex(uint64_t value);         /* "0x1b7" */
json_t *json_count(double value);         /* rounded; null for NAN */
json_t *json_measure(double value);       /* null for NAN, which stands for "not measured" */
/* Writes the document and a newline, releases it, and flushes. A NULL document is out of memory. */
int json_write(json_t *document, bool one_line, FILE *out, struct stallmap_error *error);

/* Flushes, and reports any earlier write error on the stream. */
int output_finish(FILE *out, struct stallmap_error *error);

/* Until the end of the scope, this thread prints and parses numbers in the C locale. */
#define USE_C_LOCALE() __attribute__((cleanup(locale_restore), unused)) locale_t locale_ = locale_use_c()
locale_t locale_use_c(void);
void locale_restore(const locale_t *previous);

#endif
