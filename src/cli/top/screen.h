/* The interactive side of `top`. */
#ifndef CLI_TOP_SCREEN_H
#define CLI_TOP_SCREEN_H

#include <stallmap/top.h>

enum { HISTORY_MAX = 32, LONGEST_FILTER = 64 };

/* A window as the user left it. */
struct visited_window {
    struct stallmap_top_view view;
    char filter[LONGEST_FILTER];
    size_t row, first_row; /* the chosen one, and the one at the top */
    uint64_t chosen_id;
    bool follows_id; /* the choice stays on that row as the order changes */
};

struct screen {
    struct visited_window history[HISTORY_MAX]; /* the way here from the first window */
    size_t depth;
    const struct stallmap_top_page *page;
    size_t visible_rows;
    bool typing_filter, showing_help, wants_refresh, wants_quit;
};

static inline struct visited_window *current_window(struct screen *screen)
{
    return &screen->history[screen->depth];
}

/* keys.c */
void screen_take_key(struct screen *screen, int key);
/* The keys that matter in this window, in one line. */
const char *screen_hints(const struct screen *screen);
/* Ended by NULL. */
extern const char *const screen_help[];

/* draw.c */
void screen_draw(struct screen *screen);

#endif
