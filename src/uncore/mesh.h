/* The inside of stallmap_mesh. */
#ifndef UNCORE_MESH_H
#define UNCORE_MESH_H

#include "base/arena.h"
#include "uncore/boxes.h"

#include <stallmap/mesh.h>

enum { MOST_DIES = 64, MOST_CHAS = 1024, LONGEST_SIDE = 32, MOST_MEASURES = 64, UNKNOWN = -1 };

enum direction { UP, DOWN, LEFT, RIGHT, DIRECTIONS };
enum { RINGS = 4 };

/* Every mesh has these, counted or not, and then the user's own. A ring's are as the counters name them. */
enum { LLC_LOOKUPS = RINGS * DIRECTIONS, SF_EVICTIONS, CLOCK_TICKS, FIXED_MEASURES };

extern const char *const fixed_measures[FIXED_MEASURES];
extern const char *const ring_names[RINGS], *const direction_names[DIRECTIONS], *const tile_kind_names[3];

struct tile {
    enum stallmap_tile_kind kind;
    int row, column, cha, cpu;
    double counts[MOST_MEASURES]; /* NAN if not measured */
};

typedef VEC(struct tile) tile_list;

/* The columns whose tiles are mirror images, with their left and right counters swapped. */
enum mirrored { MIRRORED_ODD, MIRRORED_EVEN, MIRRORED_NONE };
enum certainty { ASSUMED, MEASURED, GIVEN };
extern const char *const mirrored_names[3], *const certainty_names[3];

struct die {
    int socket;
    int cpu;           /* that its counters are opened on */
    int rows, columns; /* 0 if the layout is not known */
    tile_list tiles;
    uint64_t capid6; /* 0 if it is not known */
    enum mirrored mirrored;
    enum certainty mirroring;
};

typedef VEC(struct die) die_list;

struct measure {
    const char *name;
    bool counted;
};

struct stallmap_mesh {
    const struct stallmap_machine *machine;
    struct cpu_identity cpu;
    die_list dies;
    struct measure measures[MOST_MEASURES];
    size_t measure_count;
    double seconds; /* 0 before anything is counted */
    bool estimated;
    VEC(const char *) notes;
    struct arena strings;

    bool on_machine; /* the dies are the machine's, and can be counted */
    unsigned rings;
    bool no_heat;
    const char *more_events;
    struct boxes boxes;
    size_t measure_of_event[MOST_MEASURES];
};

/* A grid may give CAPID bits, as `cha`, where `by_capid` is set. */
struct mesh_layout {
    struct die die;
    bool by_capid;
    bool for_any_socket;
};

typedef VEC(struct mesh_layout) layout_list;

/* die.c */
struct tile tile_new(enum stallmap_tile_kind kind, int row, int column, int cha);
struct tile *die_cha(const struct die *die, int cha);
const struct tile *die_at(const struct die *die, int row, int column);
size_t die_cha_count(const struct die *die);
void dies_free(die_list *dies);
/* Checks that no place, CHA or CPU comes twice. Here and below, `name` is the file's, for messages. */
int die_check(const struct die *die, const char *name, struct stallmap_error *error);
/* Learns from the counts which columns are mirrored. */
void die_calibrate(struct die *die);
/* Arrivals at the tile that travel in a true direction. */
double tile_traffic(const struct die *die, const struct tile *tile, enum stallmap_ring ring,
                    enum direction direction);

/* measures.c */
bool ring_is_counted(const struct stallmap_mesh *mesh, enum stallmap_ring ring);
int mesh_note(struct stallmap_mesh *mesh, struct stallmap_error *error, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Finds or adds a measure, and returns its number. */
int mesh_measure(struct stallmap_mesh *mesh, const char *name, struct stallmap_error *error);

/* mesh.c */
int mesh_check_countable(const struct stallmap_mesh *mesh, struct stallmap_error *error);
/* Chooses the events. */
int mesh_plan(struct stallmap_mesh *mesh, bool data_ring_only, struct stallmap_error *error);

/* layout_file.c */
int layouts_parse(const char *text, const char *name, layout_list *layouts, struct stallmap_error *error);
void layouts_free(layout_list *layouts);

/* layout.c: gives each die its layout, or a note on why it has none. Makes the dies if there are none yet. */
int mesh_arrange(struct stallmap_mesh *mesh, const char *capid6, const char *layout_file,
                 struct stallmap_error *error);

/* saved.c */
int mesh_parse_saved(struct stallmap_mesh *mesh, const char *text, const char *name,
                     struct stallmap_error *error);

/* draw.c */
void mesh_draw(const struct stallmap_mesh *mesh, const struct stallmap_mesh_view *view, FILE *out);

#endif
