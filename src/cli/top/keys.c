/* What each key does. Those that numatop has do the same here. */
#include "screen.h"

#include <ctype.h>
#include <curses.h>
#include <string.h>

enum { ESCAPE = 27, DELETE = 127, FIRST_SORTED_COLUMN = 3 };

const char *const screen_help[] = {
    "Everywhere     q quit   h home   b back   r refresh   n nodes   ? this help",
    "               Up, Down, PgUp, PgDn, Home, End move   Enter opens the row",
    "               / filters   < and > choose the sorted column   - reverses it",
    "Processes      1 to 5 sort by RMA, LMA, RMA/LMA, CPI, CPU%   i per instruction",
    "A process or   Enter threads   d named data   l memory areas   c call chains",
    "  a thread     o cache occupancy, and there p memory bandwidth",
    "Memory areas   Enter its nodes   d home nodes   c call chains",
    "               s stops reading the map again, m resumes",
    "Call chains    1 remote reads   2 local reads   3 cycles   4 instructions",
    "",
    "RMA, LMA       reads from remote and local DRAM in the interval, in thousands",
    "RPI, LPI       the same for each thousand instructions",
    "CPI            cycles for each instruction",
    "CPU%           of one CPU; for a node, of all its CPUs",
    "REMOTE%        remote reads among all; without a PMU, the timer samples whose",
    "               page is on another node, among those whose page is known",
    "ACCESS%        of the samples that have an address; SHARE% is of all samples",
    "-              not measured",
    NULL,
};

const char *screen_hints(const struct screen *screen)
{
    switch (screen->history[screen->depth].view.window) {
    case STALLMAP_TOP_PROCESSES:
    case STALLMAP_TOP_PER_INSTRUCTION:
        return "Enter open  d data  1-5 sort  i RPI  n nodes  / filter  ? help  q quit";
    case STALLMAP_TOP_TASK:
        return screen->history[screen->depth].view.tid
                   ? "d data  l areas  c chains  o cache  b back  ? help  q quit"
                   : "Enter threads  d data  l areas  c chains  o cache  b back  ? help  q quit";
    case STALLMAP_TOP_AREAS:
        return "Enter nodes of the area  d home nodes  c chains  b back  ? help  q quit";
    case STALLMAP_TOP_CHAINS:
        return "1 remote  2 local  3 cycles  4 instructions  b back  ? help  q quit";
    case STALLMAP_TOP_OCCUPANCY:
        return "p memory bandwidth  b back  h home  ? help  q quit";
    case STALLMAP_TOP_NODES:
    case STALLMAP_TOP_THREADS:
        return "Enter open  b back  h home  ? help  q quit";
    default:
        return "b back  h home  ? help  q quit";
    }
}

/* The new window is about the same task. A history that is full forgets its oldest step but the first. */
static struct stallmap_top_view *enter(struct screen *screen, enum stallmap_top_window window)
{
    struct stallmap_top_view view = current_window(screen)->view;
    if (screen->depth + 1 == HISTORY_MAX)
        memmove(screen->history + 1, screen->history + 2, --screen->depth * sizeof *screen->history);
    view.window = window;
    view.sort_column = 0;
    view.reverse = false;
    screen->history[++screen->depth] = (struct visited_window){.view = view};
    return &current_window(screen)->view;
}

static void enter_for_process(struct screen *screen, enum stallmap_top_window window, uint64_t pid)
{
    struct stallmap_top_view *view = enter(screen, window);
    view->pid = (pid_t)pid;
    view->tid = 0;
}

/* The window that a letter opens for a process or thread; false if it opens none. */
static bool task_window(int key, enum stallmap_top_window *window)
{
    *window = key == 'd'   ? STALLMAP_TOP_DATA
              : key == 'l' ? STALLMAP_TOP_AREAS
              : key == 'c' ? STALLMAP_TOP_CHAINS
              : key == 'o' ? STALLMAP_TOP_OCCUPANCY
                           : STALLMAP_TOP_TASK;
    return key == '\n' || *window != STALLMAP_TOP_TASK;
}

static void take_process_list_key(struct screen *screen, int key, const uint64_t *id)
{
    struct visited_window *current = current_window(screen);
    enum stallmap_top_window window;
    if (key >= '1' && key <= '5') {
        current->view.sort_column = (unsigned)(FIRST_SORTED_COLUMN + key - '1');
        current->view.reverse = false;
    } else if (key == 'i' && current->view.window == STALLMAP_TOP_PROCESSES) {
        enter(screen, STALLMAP_TOP_PER_INSTRUCTION);
        memmove(current_window(screen)->filter, screen->history[screen->depth - 1].filter, LONGEST_FILTER);
    } else if (id && task_window(key, &window)) {
        enter_for_process(screen, window, *id);
    }
}

static void take_area_key(struct screen *screen, int key, const uint64_t *id)
{
    struct stallmap_top_view *view = &current_window(screen)->view;
    if (key == 'm' || key == 's')
        view->keep_map = key == 's';
    else if (key == 'd' || key == 'a')
        enter(screen, STALLMAP_TOP_HOMES);
    else if (id && (key == 'c' || (key == '\n' && view->window == STALLMAP_TOP_AREAS)))
        enter(screen, key == 'c' ? STALLMAP_TOP_AREA_CHAINS : STALLMAP_TOP_AREA)->address = *id;
}

/* `id` is that of the chosen row, or NULL. */
static void take_window_key(struct screen *screen, int key, const uint64_t *id)
{
    struct stallmap_top_view *view = &current_window(screen)->view;
    enum stallmap_top_window window;
    switch (view->window) {
    case STALLMAP_TOP_PROCESSES:
    case STALLMAP_TOP_PER_INSTRUCTION:
        take_process_list_key(screen, key, id);
        break;
    case STALLMAP_TOP_NODES:
        if (id && key == '\n')
            enter(screen, STALLMAP_TOP_NODE)->node = (int)*id;
        break;
    case STALLMAP_TOP_TASK:
        if (key == '\n' && !view->tid)
            enter(screen, STALLMAP_TOP_THREADS);
        else if (key != '\n' && task_window(key, &window))
            enter(screen, window);
        break;
    case STALLMAP_TOP_THREADS:
        if (id && task_window(key, &window))
            enter(screen, window)->tid = (pid_t)*id;
        break;
    case STALLMAP_TOP_AREAS:
    case STALLMAP_TOP_AREA:
        take_area_key(screen, key, id);
        break;
    case STALLMAP_TOP_CHAINS:
        if (key >= '1' && key <= '4')
            view->event = (enum stallmap_top_event)(key - '1');
        break;
    case STALLMAP_TOP_OCCUPANCY:
        if (key == 'p')
            enter(screen, STALLMAP_TOP_BANDWIDTH);
        break;
    default:
        break;
    }
}

static bool take_movement_key(struct screen *screen, int key)
{
    struct visited_window *current = current_window(screen);
    size_t count = screen->page->row_count;
    size_t step = key == KEY_UP || key == KEY_DOWN    ? 1
                  : key == KEY_HOME || key == KEY_END ? count
                                                      : screen->visible_rows;
    if (key == KEY_UP || key == KEY_PPAGE || key == KEY_HOME)
        current->row -= step < current->row ? step : current->row;
    else if (key == KEY_DOWN || key == KEY_NPAGE || key == KEY_END)
        current->row = current->row + step < count ? current->row + step : count - (count > 0);
    else
        return false;
    current->follows_id = count && key != KEY_HOME;
    current->chosen_id = count ? screen->page->rows[current->row].id : 0;
    return true;
}

static void take_filter_key(struct screen *screen, int key)
{
    struct visited_window *current = current_window(screen);
    size_t length = strlen(current->filter);
    if (key == '\n' || key == ESCAPE) {
        screen->typing_filter = false;
        length = key == ESCAPE ? 0 : length;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (length && (current->filter[--length] & 0xc0) == 0x80)
            ;
    } else if (key >= ' ' && key <= 0xff && length + 1 < sizeof current->filter) {
        current->filter[length++] = (char)key;
    }
    current->filter[length] = '\0';
    current->row = 0;
    current->follows_id = false;
}

static void move_sort(struct screen *screen, bool right)
{
    unsigned count = screen->page->column_count;
    if (screen->page->sort_column)
        current_window(screen)->view.sort_column =
            (screen->page->sort_column - 1 + (right ? 1 : count - 1)) % count + 1;
}

static void take_general_key(struct screen *screen, int key)
{
    struct visited_window *current = current_window(screen);
    uint64_t id = current->row < screen->page->row_count ? screen->page->rows[current->row].id : 0;
    switch (key) {
    case 'q':
        screen->wants_quit = true;
        break;
    case 'h':
        screen->depth = 0;
        break;
    case ESCAPE:
    case 'b':
        if (key == ESCAPE && *current->filter)
            *current->filter = '\0';
        else
            screen->depth -= screen->depth > 0;
        break;
    case 'r':
        screen->wants_refresh = true;
        break;
    case 'n':
        if (current->view.window != STALLMAP_TOP_NODES)
            enter(screen, STALLMAP_TOP_NODES);
        break;
    case '?':
    case KEY_F(1):
        screen->showing_help = true;
        break;
    case '/':
        screen->typing_filter = true;
        *current->filter = '\0';
        break;
    case '<':
    case '>':
        move_sort(screen, key == '>');
        break;
    case '-':
        current->view.reverse = !current->view.reverse;
        break;
    default:
        take_window_key(screen, key, current->row < screen->page->row_count ? &id : NULL);
    }
}

void screen_take_key(struct screen *screen, int key)
{
    key = key == KEY_ENTER || key == '\r' ? '\n' : key;
    if (key == KEY_RESIZE)
        return;
    if (screen->showing_help)
        screen->showing_help = false;
    else if (screen->typing_filter)
        take_filter_key(screen, key);
    else if (!take_movement_key(screen, key))
        take_general_key(screen, key < 0x80 ? tolower(key) : key);
}
