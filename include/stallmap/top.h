/* A live view of who reads remote memory, and which data it is. See docs/top.md. */
#ifndef STALLMAP_TOP_H
#define STALLMAP_TOP_H

#include <stallmap/machine.h>
#include <sys/types.h>

struct stallmap_top;

enum stallmap_top_precision { STALLMAP_TOP_NORMAL, STALLMAP_TOP_HIGH, STALLMAP_TOP_LOW };

struct stallmap_top_options {
    size_t struct_size;
    const struct stallmap_machine *machine; /* a saved one is shown, but nothing is measured */
    const char *events;                     /* by default "remote-dram,local-dram,cycles,instructions" */
    enum stallmap_top_precision precision;  /* how often to sample */
    pid_t pid;                              /* list only this process, and always sample it */
};

/* Begins the first interval. What cannot be measured is no failure: the pages say so in their notes. May
 * watch for a tenth of a second to learn which processes are busy. */
STALLMAP_API int stallmap_top_open(const struct stallmap_top_options *options, struct stallmap_top **top,
                                   struct stallmap_error *error);
STALLMAP_API void stallmap_top_close(struct stallmap_top *top);
/* Writes the events that would be opened, as text, JSON or CSV, and opens none. */
STALLMAP_API int stallmap_top_write_plan(const struct stallmap_top_options *options,
                                         enum stallmap_format format, FILE *out,
                                         struct stallmap_error *error);

/* Takes in the samples that have arrived. Returns within how many milliseconds to call it again. */
STALLMAP_API int stallmap_top_collect(struct stallmap_top *top, struct stallmap_error *error);
/* Ends an interval and begins the next. Everything that is shown or written is of the last whole one. */
STALLMAP_API int stallmap_top_refresh(struct stallmap_top *top, struct stallmap_error *error);

/* The nodes and processes, as text or as one line of JSON. */
STALLMAP_API int stallmap_top_write(struct stallmap_top *top, enum stallmap_format format, FILE *out,
                                    struct stallmap_error *error);

/* In brackets, what a row's id is. */
enum stallmap_top_window {
    STALLMAP_TOP_PROCESSES,       /* (a pid) */
    STALLMAP_TOP_PER_INSTRUCTION, /* (a pid) */
    STALLMAP_TOP_NODES,           /* (a node) */
    STALLMAP_TOP_NODE,
    /* These are of the process `pid`, or of its thread `tid`. */
    STALLMAP_TOP_TASK,    /* by the node that it ran on */
    STALLMAP_TOP_THREADS, /* (a tid) */
    STALLMAP_TOP_DATA,
    STALLMAP_TOP_AREAS, /* (an address) */
    STALLMAP_TOP_AREA,  /* the one at `address`, in runs of pages on one node */
    STALLMAP_TOP_HOMES, /* by the node that holds the data */
    STALLMAP_TOP_CHAINS,
    STALLMAP_TOP_AREA_CHAINS,
    STALLMAP_TOP_OCCUPANCY,
    STALLMAP_TOP_BANDWIDTH,
};

enum stallmap_top_event {
    STALLMAP_TOP_REMOTE,
    STALLMAP_TOP_LOCAL,
    STALLMAP_TOP_CYCLES,
    STALLMAP_TOP_INSTRUCTIONS
};

struct stallmap_top_view {
    size_t struct_size;
    enum stallmap_top_window window;
    pid_t pid, tid;
    int node;
    uint64_t address;
    enum stallmap_top_event event; /* whose call chains to show */
    unsigned sort_column;          /* from 1; 0 is the window's usual order */
    unsigned columns;              /* the width of a line; 0 is unlimited */
    bool reverse;
    bool keep_map;      /* do not read the process's memory areas again */
    const char *filter; /* keep the rows whose id or name holds this, in any letter case */
};

struct stallmap_top_row {
    uint64_t id;
    const char *text;
};

/* Its text is UTF-8 and safe on a terminal. Only the library allocates one, so it can gain fields. */
struct stallmap_top_page {
    const char *title, *summary, *heading;
    const struct stallmap_top_row *rows;
    size_t row_count;
    const char *const *notes;
    size_t note_count;
    unsigned sort_column, column_count; /* the first is 0 if the rows have a fixed order */
    bool pending;                       /* measuring has only just begun: refresh soon */
};

/* Starts measuring what the view needs, stops what it does not, and lays out its page, which lasts until the
 * next call with this handle. */
STALLMAP_API int stallmap_top_show(struct stallmap_top *top, const struct stallmap_top_view *view,
                                   const struct stallmap_top_page **page, struct stallmap_error *error);
STALLMAP_API int stallmap_top_write_page(const struct stallmap_top_page *page, FILE *out,
                                         struct stallmap_error *error);

#endif
