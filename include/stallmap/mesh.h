/* The mesh of an Intel server die: its tiles, the traffic between them, and the latency between cores. See
 * docs/mesh.md. */
#ifndef STALLMAP_MESH_H
#define STALLMAP_MESH_H

#include <stallmap/machine.h>

struct stallmap_mesh;

enum stallmap_ring {
    STALLMAP_RING_BL, /* data */
    STALLMAP_RING_AD, /* requests */
    STALLMAP_RING_AK, /* acknowledgements */
    STALLMAP_RING_IV, /* snoops */
};

struct stallmap_mesh_options {
    size_t struct_size;
    const struct stallmap_machine *machine;
    const char *saved_file; /* JSON written earlier, in place of the machine */
    const char *cpu;        /* with `capid6` or `layout_file`: describes a die that is not in the machine */
    const char *capid6; /* the enabled tiles of a Skylake-SP die in hexadecimal, a value for each socket */
    const char *layout_file;     /* a grid, or JSON written earlier */
    unsigned rings;              /* bit 1 << ring for each to count; by default BL */
    const char *events;          /* more CHA events to count */
    const char *const *catalogs; /* for their names; see stallmap_events_options */
    bool no_heat; /* leaves out the LLC and the snoop filter, so that one ring need not take turns */
};

/* Finds the dies but opens no counter. Fails with -ENODEV, and the reason, if there are none. */
STALLMAP_API int stallmap_mesh_open(const struct stallmap_mesh_options *options, struct stallmap_mesh **mesh,
                                    struct stallmap_error *error);
STALLMAP_API void stallmap_mesh_close(struct stallmap_mesh *mesh);

/* Counting takes CAP_PERFMON, or perf_event_paranoid at 0 or below, and about 7 descriptors for each tile.
 * The second call writes what the first would open, as text, JSON or CSV. */
STALLMAP_API int stallmap_mesh_start(struct stallmap_mesh *mesh, struct stallmap_error *error);
STALLMAP_API int stallmap_mesh_write_plan(struct stallmap_mesh *mesh, enum stallmap_format format, FILE *out,
                                          struct stallmap_error *error);
/* Takes the counts since the last read, or since the start. */
STALLMAP_API int stallmap_mesh_read(struct stallmap_mesh *mesh, bool since_start,
                                    struct stallmap_error *error);

/* Finds each core's tile by reading memory from it in turn. Call it before start, on an idle machine. A core
 * whose traffic is unclear stays unknown. */
STALLMAP_API int stallmap_mesh_locate(struct stallmap_mesh *mesh, struct stallmap_error *error);

enum stallmap_tile_kind { STALLMAP_TILE_CHA, STALLMAP_TILE_IMC, STALLMAP_TILE_DISABLED };

/* What is not known is -1, or NAN. */
struct stallmap_tile {
    size_t struct_size;
    size_t die; /* from 0, as in stallmap_mesh_view */
    int socket, row, column;
    enum stallmap_tile_kind kind;
    int cha, cpu;
    double seconds;
    /* Arrivals by ring, and by their true direction of travel: up, down, left, right. */
    double traffic[4][4];
    double llc_lookups, snoop_filter_evictions;
};

/* Returns false past the last tile of the last die. */
STALLMAP_API bool stallmap_mesh_tile(const struct stallmap_mesh *mesh, size_t index,
                                     struct stallmap_tile *tile);

struct stallmap_mesh_view {
    size_t struct_size;
    enum stallmap_format format; /* text, JSON or CSV */
    bool one_line;               /* for JSON */
    bool no_heading;             /* for CSV */
    /* The rest is for text. */
    bool only_one; /* just `die` */
    bool table;    /* also where the layout is known */
    bool color;    /* with "\033[3Nm" and "\033[0m" */
    size_t die;
    enum stallmap_ring ring; /* if it was not counted, the next that was */
};

STALLMAP_API int stallmap_mesh_write(const struct stallmap_mesh *mesh, const struct stallmap_mesh_view *view,
                                     FILE *out, struct stallmap_error *error);

/* The time that a cache line takes from one CPU to another. It needs no counters and no privileges. */
struct stallmap_latency;

/* `cpus` is a list such as "0-3,8", or NULL for all that the caller may use. */
STALLMAP_API int stallmap_latency_measure(const char *cpus, struct stallmap_latency **latency,
                                          struct stallmap_error *error);
STALLMAP_API void stallmap_latency_free(struct stallmap_latency *latency);
/* One way, in nanoseconds; NAN if that pair was not measured. */
STALLMAP_API double stallmap_latency_between(const struct stallmap_latency *latency, int cpu, int other_cpu);
STALLMAP_API int stallmap_latency_write(const struct stallmap_latency *latency, enum stallmap_format format,
                                        FILE *out, struct stallmap_error *error);

#endif
