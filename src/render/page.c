/* The parts of a text report that its views have in common. */
#include "render/render.h"

enum { USUAL_COLUMNS = 100, COLUMNS_MIN = 60, COLUMNS_MAX = 200 };

size_t page_columns(uint32_t wanted)
{
    return wanted ? MIN(MAX(wanted, COLUMNS_MIN), COLUMNS_MAX) : USUAL_COLUMNS;
}

size_t put_wrapped(const struct page *page, size_t indent, const char *format, ...)
{
    char untrusted[4096], text[4096];
    FORMAT_INTO(untrusted, format);
    const char *rest = stallmap_printable(untrusted, text, sizeof text);
    size_t lines = 0;
    for (; *rest; lines++) {
        size_t margin = lines ? indent + 2 : indent, room = page->columns - margin, length = strlen(rest);
        if (text_columns(rest) > room) {
            const char *space = memrchr(rest, ' ', room + 1);
            length = (size_t)((space && space > rest ? space : strchrnul(rest + 1, ' ')) - rest);
        }
        if (page->out)
            fprintf(page->out, "%*s%.*s\n", (int)margin, "", (int)length, rest);
        rest += length + strspn(rest + length, " ");
    }
    return lines;
}

size_t put_blank_line(const struct page *page)
{
    if (page->out)
        putc('\n', page->out);
    return 1;
}

void put_left_out(const struct page *page, size_t rows)
{
    if (rows)
        fprintf(page->out, "(%s more: --top N)\n", count_text(rows).text);
}

void put_advice_on(const struct page *page, unsigned kinds)
{
    VEC_EACH (advice, &page->profile->advice) {
        if (!(kinds >> advice->kind & 1))
            continue;
        struct advice_text text = advice_text(page->profile, advice);
        put_blank_line(page);
        put_wrapped(page, 0, "%s", text.evidence);
        put_wrapped(page, 2, "%s", text.remedy);
    }
}

size_t put_notes(const struct page *page, size_t most)
{
    const message_list *notes = &page->profile->notes;
    size_t lines = notes->count ? put_blank_line(page) : 0;
    for (size_t i = 0; i < MIN(notes->count, most); i++)
        lines += put_wrapped(page, 0, "%s", notes->items[i]);
    if (notes->count > most)
        lines += put_wrapped(page, 0, "%s: see `stallmap report --by code`.",
                             counted(notes->count - most, "more note").text);
    return lines;
}
