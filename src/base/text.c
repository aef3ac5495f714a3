#include "base/text.h"

#include "base/abbreviate.h"
#include "base/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

static char *printable_copy(const char *untrusted)
{
    size_t size = strlen(untrusted) * 4 + 1;
    char *copy = malloc(size);
    return copy ? stallmap_printable(untrusted, copy, size) : NULL;
}

struct short_text printable(const char *untrusted)
{
    struct short_text result;
    stallmap_printable(untrusted, result.text, sizeof result.text);
    return result;
}

struct short_text phrase(const char *format, ...)
{
    char text[1024];
    FORMAT_INTO(text, format);
    return printable(text);
}

static const char *skip_columns(const char *text, size_t columns)
{
    for (; *text && (columns || continues_character(*text)); text++)
        columns -= !continues_character(*text);
    return text;
}

/* How much of the end to keep, at most `limit` characters: from the start of a word, if one begins there. */
static size_t tail_of_whole_words(const char *text, size_t width, size_t limit)
{
    for (size_t tail = limit; tail > 2; tail--) {
        const unsigned char *at = (const unsigned char *)skip_columns(text, width - tail);
        if ((isalnum(*at) && ispunct(at[-1])) || (isupper(*at) && islower(at[-1])))
            return tail;
    }
    return limit;
}

struct short_text printable_within(const char *untrusted, size_t columns)
{
    AUTO_FREE char *whole = printable_copy(untrusted);
    if (!whole)
        return printable(untrusted);
    abbreviate(whole, columns);
    size_t width = text_columns(whole);
    if (width <= columns || columns < 4)
        return printable(whole);
    size_t tail = tail_of_whole_words(whole, width, (columns - 2) / 2), head = columns - 2 - tail;
    char *cut = whole + (skip_columns(whole, head) - whole);
    const char *rest = skip_columns(whole, width - tail);
    memmove(cut + 2, rest, strlen(rest) + 1);
    cut[0] = cut[1] = '.';
    return printable(whole);
}

struct short_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && ldexp((double)bytes, -10 * (int)unit) >= 1023.5)
        unit++;
    double scaled = ldexp((double)bytes, -10 * (int)unit);
    uint64_t tenths = (uint64_t)llround(scaled * 10);
    struct short_text result;
    if (tenths < 100 && tenths % 10)
        snprintf(result.text, sizeof result.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10,
                 units[unit]);
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 " %s", (uint64_t)llround(scaled), units[unit]);
    return result;
}

struct short_text count_text(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct short_text result = {""};
    for (int i = 0, used = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            result.text[used++] = ',';
        result.text[used++] = digits[i];
    }
    return result;
}

#define SPACES " \t\r\n"

static size_t word_length(const char *text)
{
    const char *closing = *text == '`' ? strchr(text + 1, '`') : NULL;
    size_t quoted = closing ? (size_t)(closing - text) : 0;
    return quoted + strcspn(text + quoted, SPACES);
}

void write_wrapped(FILE *out, const char *untrusted, size_t column, size_t indent, size_t width)
{
    for (const char *at = untrusted + strspn(untrusted, SPACES); *at; at += strspn(at, SPACES)) {
        AUTO_FREE char *raw = strndup(at, word_length(at));
        AUTO_FREE char *word = raw ? printable_copy(raw) : NULL;
        if (!word)
            break;
        if (column > indent && column + 1 + text_columns(word) > width) {
            putc('\n', out);
            column = 0;
        }
        size_t gap = column ? 1 : indent;
        fprintf(out, "%*s%s", (int)gap, "", word);
        column += gap + text_columns(word);
        at += strlen(raw);
    }
    if (column)
        putc('\n', out);
}

void csv_write_text(FILE *out, const char *untrusted)
{
    AUTO_FREE char *copy = printable_copy(untrusted);
    const char *text = copy ? copy : "";
    char first = text[strspn(text, " ")];
    bool quoted = strpbrk(text, ",;\"");
    if (quoted)
        putc('"', out);
    if (first && strchr("=+-@", first))
        putc('\'', out);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', out);
        putc(*text, out);
    }
    if (quoted)
        putc('"', out);
}

json_t *json_text(const char *untrusted)
{
    if (!untrusted)
        return json_null();
    AUTO_FREE char *copy = printable_copy(untrusted);
    return json_string(copy);
}

json_t *json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

json_t *json_count(double value)
{
    return value >= 0 && value < 0x1p63 ? json_integer(llround(value)) : json_null();
}

json_t *json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

int json_write(json_t *document, bool one_line, FILE *out, struct stallmap_error *error)
{
    if (!document)
        return fail_memory(error);
    USE_C_LOCALE();
    json_dumpf(document, out, (size_t)((one_line ? 0 : JSON_INDENT(2)) | JSON_REAL_PRECISION(15)));
    json_decref(document);
    putc('\n', out);
    return output_finish(out, error);
}

int output_finish(FILE *out, struct stallmap_error *error)
{
    return fflush(out) != 0 || ferror(out) ? fail_errno(error, errno, "cannot write the output") : 0;
}

locale_t locale_use_c(void)
{
    /* For "C" the C library hands out a static object, which need not be freed. */
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void locale_restore(const locale_t *previous)
{
    uselocale(*previous);
}
