/* The live view: a window onto the picture that the library draws. */
#include "mesh_screen.h"

#include "../cli.h"
#include "../terminal.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RINGS = 4, SIDE_STEP = 13 };

struct mesh_screen {
    struct stallmap_mesh *mesh;
    struct stallmap_mesh_view view;
    unsigned rings;
    size_t dies;
    int top, left;
    bool paused, quit;
};

struct extent {
    int lines, columns;
};

/* Paints the part of the picture that is in the window, and returns the size of the whole. */
static struct extent paint(const struct mesh_screen *screen, const char *picture)
{
    struct extent size = {0};
    erase();
    for (int column = 0; *picture; picture++) {
        if (*picture == '\033') {
            char *end;
            long code = strtol(picture + 2, &end, 10);
            attrset(code ? COLOR_PAIR(code - 30) : A_NORMAL);
            picture = end;
        } else if (*picture == '\n') {
            size.lines++;
            column = 0;
        } else {
            int y = size.lines - screen->top, x = column++ - screen->left;
            if (y >= 0 && y < LINES - 1 && x >= 0 && x < COLS)
                mvaddch(y, x, *picture & 0x80 ? '?' : (chtype)*picture);
            size.columns = MAX(size.columns, column);
        }
    }
    return size;
}

static void paint_keys(const struct mesh_screen *screen, struct extent size)
{
    char keys[160];
    bool hidden = size.lines > LINES - 1 || size.columns > COLS;
    snprintf(keys, sizeof keys, "q quit  %s%s%st %s  space %s", hidden ? "arrows scroll  " : "",
             screen->dies > 1 ? "s socket  " : "", screen->rings & (screen->rings - 1) ? "r ring  " : "",
             screen->view.table ? "die" : "table", screen->paused ? "resume (paused)" : "pause");
    attrset(A_REVERSE);
    mvhline(LINES - 1, 0, ' ', COLS);
    mvaddnstr(LINES - 1, 0, keys, COLS);
    attrset(A_NORMAL);
}

static int draw(struct mesh_screen *screen, struct stallmap_error *error)
{
    char *picture = NULL;
    size_t length;
    FILE *memory = open_memstream(&picture, &length);
    if (!memory) {
        snprintf(error->message, sizeof error->message, "out of memory");
        return -1;
    }
    int result = stallmap_mesh_write(screen->mesh, &screen->view, memory, error);
    fclose(memory);
    if (result == 0) {
        struct extent size = paint(screen, picture);
        screen->top = MAX(MIN(screen->top, size.lines - (LINES - 1)), 0);
        screen->left = MAX(MIN(screen->left, size.columns - COLS), 0);
        paint_keys(screen, paint(screen, picture));
        refresh();
    }
    free(picture);
    return result;
}

static void press(struct mesh_screen *screen, int key)
{
    switch (key >= 'A' && key <= 'Z' ? key - 'A' + 'a' : key) {
    case 'q':
        screen->quit = true;
        break;
    case 's':
    case '\t':
        screen->view.die = (screen->view.die + 1) % screen->dies;
        break;
    case 'r':
        do
            screen->view.ring = (screen->view.ring + 1) % RINGS;
        while (!(screen->rings >> screen->view.ring & 1));
        break;
    case 't':
        screen->view.table = !screen->view.table;
        break;
    case ' ':
        screen->paused = !screen->paused;
        break;
    default:
        screen->top +=
            (key == KEY_DOWN) - (key == KEY_UP) + ((key == KEY_NPAGE) - (key == KEY_PPAGE)) * (LINES - 2);
        screen->left += ((key == KEY_RIGHT) - (key == KEY_LEFT)) * SIDE_STEP;
    }
}

static int run(struct mesh_screen *screen, double interval, struct stallmap_error *error)
{
    /* The first picture should not keep the user waiting. */
    for (double due = seconds_now() + MIN(interval, 0.2); !screen->quit && !cli_was_signalled();) {
        if (seconds_now() >= due) {
            due = seconds_now() + interval;
            if (!screen->paused && stallmap_mesh_read(screen->mesh, false, error) < 0)
                return -1;
        }
        if (draw(screen, error) < 0)
            return -1;
        screen->quit = terminal_is_gone();
        press(screen, terminal_wait_for_key((int)MAX(MIN(due - seconds_now(), 0.25) * 1000 + 1, 0)));
    }
    return 0;
}

int mesh_screen(struct stallmap_mesh *mesh, struct stallmap_mesh_view view, unsigned rings, double interval)
{
    struct mesh_screen screen = {.mesh = mesh, .view = view, .rings = rings, .dies = 1};
    struct stallmap_tile tile = {.struct_size = sizeof tile};
    for (size_t i = 0; stallmap_mesh_tile(mesh, i, &tile); i++)
        screen.dies = tile.die + 1;
    screen.view.only_one = true;
    cli_catch_signals(0);
    if (!terminal_open("--count N"))
        return STATUS_FAILED;
    struct stallmap_error error;
    int result = run(&screen, interval, &error);
    terminal_close();
    return result < 0 ? cli_fail(STATUS_FAILED, &error) : STATUS_OK;
}
