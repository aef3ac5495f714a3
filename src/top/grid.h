/* Builds a page from cells, then filters, sorts and lays it out. Running out of memory is remembered, and
 * reported by grid_finish. */
#ifndef TOP_GRID_H
#define TOP_GRID_H

#include "base/arena.h"
#include "base/vec.h"

#include <stallmap/top.h>

enum column_kind {
    COLUMN_NUMBER, /* sorts largest first */
    COLUMN_ID,     /* sorts smallest first, and is searched by the filter */
    COLUMN_NAME,   /* is searched too, and gives way when the line is short */
    COLUMN_ABSENT, /* a number that this machine cannot give; the first to go when the line is short */
    COLUMN_EXTRA,  /* a number at the end of the line that is left out when the line is short */
};

struct grid_column {
    const char *heading;
    enum column_kind kind;
    size_t width; /* 0 if it is left out */
};

struct grid_cell {
    const char *text;
    double value;
};

struct grid_row {
    uint64_t id;
    size_t first_cell;
};

/* A zeroed one is empty. */
struct grid {
    struct stallmap_top_page page;
    VEC(struct grid_column) columns;
    VEC(struct grid_cell) cells;
    VEC(struct grid_row) rows;
    VEC(const char *) notes;
    struct arena arena;
    bool reverse, failed;
};

void grid_free(struct grid *grid);

/* The result is safe on a terminal, and lasts as long as the grid. */
const char *grid_format(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);
void grid_note(struct grid *grid, const char *untrusted);

void grid_column(struct grid *grid, const char *heading, enum column_kind kind);
/* Makes the last column the one that the rows are usually sorted by. */
void grid_sort_by_last(struct grid *grid);

/* Follow it with one cell for each column. NAN is shown as "-", and sorts last. */
void grid_row(struct grid *grid, uint64_t id);
void grid_cell(struct grid *grid, const char *safe_text, double value);
void grid_name(struct grid *grid, const char *untrusted);
void grid_number(struct grid *grid, double value, int decimals);
void grid_size(struct grid *grid, double bytes);

int grid_finish(struct grid *grid, const struct stallmap_top_view *view, struct stallmap_error *error);

#endif
