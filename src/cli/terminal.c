#include "terminal.h"

#include "cli.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { ESCAPE_MS = 25 };

static SCREEN *terminal;

bool color_is_wanted(void)
{
    const char *no_color = getenv("NO_COLOR");
    return !no_color || !*no_color;
}

bool terminal_open(const char *instead)
{
    setlocale(LC_CTYPE, "");
    terminal = newterm(NULL, stdout, stdin);
    if (!terminal || !tigetstr("cup")) {
        const char *type = getenv("TERM");
        terminal_close();
        cli_say("cannot draw on a terminal of type '%s': set TERM, or use %s", type ? type : "", instead);
        return false;
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    set_escdelay(ESCAPE_MS);
    if (color_is_wanted() && has_colors() && start_color() == OK && use_default_colors() == OK)
        for (short color = COLOR_RED; color <= COLOR_WHITE; color++)
            init_pair(color, color, -1);
    return true;
}

void terminal_close(void)
{
    if (!terminal)
        return;
    endwin();
    delscreen(terminal);
    terminal = NULL;
}

bool terminal_is_gone(void)
{
    struct pollfd input = {.fd = STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

int terminal_wait_for_key(int milliseconds)
{
    timeout(milliseconds);
    return getch();
}
