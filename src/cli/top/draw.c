/* Puts a page on the terminal. */
#define NCURSES_WIDECHAR 1
#include "../cli.h"
#include "screen.h"

#include <curses.h>
#include <string.h>
#include <wchar.h>

enum { HEADING_PAIR = COLOR_CYAN, NOTE_PAIR = COLOR_YELLOW, LINES_ABOVE = 2 };

/* Takes one character of UTF-8. One that the terminal's character set lacks becomes a question mark. */
static wchar_t next_character(const char **text)
{
    size_t length = 1;
    while (((*text)[length] & 0xc0) == 0x80)
        length++;
    wchar_t character;
    bool known = mbrtowc(&character, *text, length, &(mbstate_t){0}) == length && wcwidth(character) >= 0;
    *text += length;
    return known ? character : L'?';
}

/* Draws what fits, and fills the rest of the line. */
static void draw_line(int y, int x, const char *text, attr_t style, short pair)
{
    attr_set(style, pair, NULL);
    mvhline(y, x, ' ', COLS - x);
    mvchgat(y, x, -1, style, pair, NULL);
    while (*text) {
        wchar_t character = next_character(&text);
        if ((x += wcwidth(character)) > COLS)
            break;
        addnwstr(&character, 1);
    }
}

/* How much of a note goes on one line, broken between words. */
static size_t first_line_of(const char *text)
{
    size_t length = strlen(text), room = (size_t)COLS;
    if (length <= room)
        return length;
    const char *space = memrchr(text, ' ', room + 1);
    return space && space > text ? (size_t)(space - text) : room;
}

/* Returns how many of the `room` lines the notes take. With a negative `y` it draws nothing. */
static int draw_notes(const struct stallmap_top_page *page, int y, int room)
{
    int used = 0;
    for (size_t i = 0; i < page->note_count; i++) {
        for (const char *text = page->notes[i]; *text && used < room; text += strspn(text, " "), used++) {
            char line[1024];
            size_t length = first_line_of(text);
            snprintf(line, sizeof line, "%.*s", (int)length, text);
            if (y >= 0)
                draw_line(y + used, 0, line, A_NORMAL, NOTE_PAIR);
            text += length;
        }
    }
    return used;
}

static void settle_choice(struct visited_window *current, const struct stallmap_top_page *page,
                          size_t visible)
{
    for (size_t i = 0; current->follows_id && i < page->row_count; i++)
        if (page->rows[i].id == current->chosen_id)
            current->row = i;
    if (current->row >= page->row_count)
        current->row = page->row_count - (page->row_count > 0);
    if (current->first_row + visible > page->row_count)
        current->first_row = page->row_count > visible ? page->row_count - visible : 0;
    if (current->row < current->first_row)
        current->first_row = current->row;
    if (current->row >= current->first_row + visible)
        current->first_row = current->row + 1 - visible;
}

/* Where the line is short, the first hints give way to the last, which lead to the help. */
static void draw_footer(struct screen *screen)
{
    char footer[512], filter[4 * LONGEST_FILTER];
    stallmap_printable(current_window(screen)->filter, filter, sizeof filter);
    const char *format = screen->typing_filter ? "Filter: %s_" : *filter ? "[%s, Esc clears]  " : "%s";
    int used = snprintf(footer, sizeof footer, format, filter);
    const char *hints = screen->typing_filter ? "" : screen_hints(screen);
    while (used + (int)strlen(hints) > COLS && strstr(hints, "  "))
        hints = strstr(hints, "  ") + 2;
    snprintf(footer + used, sizeof footer - (size_t)used, "%s", hints);
    draw_line(LINES - 1, 0, footer, A_NORMAL, HEADING_PAIR);
}

static void draw_page(struct screen *screen)
{
    const struct stallmap_top_page *page = screen->page;
    struct visited_window *current = current_window(screen);
    int notes = draw_notes(page, -1, LINES / 4), room = LINES - LINES_ABOVE - notes - 1;
    screen->visible_rows = room > 0 ? (size_t)room : 1;
    settle_choice(current, page, screen->visible_rows);
    draw_line(0, 0, page->title, A_BOLD, 0);
    int summary_at = COLS - (int)strlen(page->summary);
    if (summary_at > (int)strlen(page->title) + 1)
        draw_line(0, summary_at, page->summary, A_NORMAL, 0);
    draw_line(1, 0, page->heading, A_BOLD, HEADING_PAIR);
    for (size_t i = current->first_row; i < page->row_count && i < current->first_row + screen->visible_rows;
         i++)
        draw_line(LINES_ABOVE + (int)(i - current->first_row), 0, page->rows[i].text,
                  i == current->row ? A_REVERSE : A_NORMAL, 0);
    draw_notes(page, LINES - 1 - notes, notes);
    draw_footer(screen);
}

void screen_draw(struct screen *screen)
{
    erase();
    if (screen->showing_help) {
        draw_line(0, 0, "Keys and columns", A_BOLD, 0);
        for (int i = 0; screen_help[i] && LINES_ABOVE + i < LINES - 1; i++)
            draw_line(LINES_ABOVE + i, 0, screen_help[i], A_NORMAL, 0);
        draw_line(LINES - 1, 0, "Any key goes back", A_NORMAL, HEADING_PAIR);
    } else {
        draw_page(screen);
    }
    refresh();
}
