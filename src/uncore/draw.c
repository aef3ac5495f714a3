/* Draws dies for a terminal. The 28-tile die fits in 80 by 24. */
#include "base/text.h"
#include "uncore/mesh.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 80, MARGIN = 2, GAP = 6, NARROWEST_TILE = 7 };

struct pen {
    const struct stallmap_mesh *mesh;
    const struct die *die;
    FILE *out;
    bool color, counted, has_ring;
    enum stallmap_ring ring;
    int tile_width;
    int at;                      /* the column of the cursor */
    double peaks[MOST_MEASURES]; /* the links of a ring share the first of its four */
};

/* At most four characters. */
static struct short_text rate_text(const struct pen *pen, double count)
{
    struct short_text result = {"?"};
    double rate = count / pen->mesh->seconds;
    const char *prefix = "\0kMGTPE";
    for (; rate >= 999.5 && prefix[1]; prefix++)
        rate /= 1000;
    if (rate < 999.5)
        snprintf(result.text, sizeof result.text, "%.*f%.1s", rate < 9.95 && *prefix, rate, prefix);
    return result;
}

static double peak_of(const struct pen *pen, size_t measure)
{
    return pen->peaks[measure < LLC_LOOKUPS ? measure - measure % DIRECTIONS : measure];
}

static void find_peaks(struct pen *pen)
{
    memset(pen->peaks, 0, sizeof pen->peaks);
    VEC_EACH (tile, &pen->die->tiles) {
        for (size_t i = 0; i < MOST_MEASURES; i++) {
            double *peak = &pen->peaks[i < LLC_LOOKUPS ? i - i % DIRECTIONS : i];
            *peak = fmax(*peak, tile->counts[i]);
        }
    }
}

/* Writes at a column. `heat` runs from 0 to 1, and is NAN for no colour. */
static void put(struct pen *pen, int column, const char *text, double heat)
{
    int colour = heat > 0.75 ? 31 : heat > 0.4 ? 33 : heat > 0.1 ? 32 : 0;
    pen->at += fprintf(pen->out, "%*s", MAX(column - pen->at, 0), "") + (int)strlen(text);
    if (pen->color && colour)
        fprintf(pen->out, "\033[%dm%s\033[0m", colour, text);
    else
        fputs(text, pen->out);
}

static void end_line(struct pen *pen)
{
    putc('\n', pen->out);
    pen->at = 0;
}

static void write_paragraph(struct pen *pen, const char *untrusted)
{
    char text[4096];
    for (char *rest = stallmap_printable(untrusted, text, sizeof text), *word; (word = strsep(&rest, " "));) {
        if (pen->at && pen->at + 1 + (int)strlen(word) >= WIDTH)
            end_line(pen);
        put(pen, pen->at + (pen->at > 0), word, NAN);
    }
    end_line(pen);
}

static int left_edge(const struct pen *pen, int column)
{
    return MARGIN + column * (pen->tile_width + (pen->counted ? GAP : 2));
}

/* The traffic that enters a tile. A label for a rightward or upward link ends at `column`; the others begin
 * there. Only a CHA has counters, and an idle link is left blank. */
static void put_link(struct pen *pen, int row, int tile_column, enum direction direction, int column)
{
    static const char *const formats[] = {"^%s", "v%s", "<%s", "%s>"};
    const struct tile *tile = die_at(pen->die, row, tile_column);
    if (!pen->has_ring || !tile || tile->kind != STALLMAP_TILE_CHA)
        return;
    char label[sizeof(struct short_text) + 2];
    double count = tile_traffic(pen->die, tile, pen->ring, direction);
    int length = snprintf(label, sizeof label, formats[direction], rate_text(pen, count).text);
    if (count != 0)
        put(pen, direction == UP || direction == RIGHT ? column - length : column, label,
            count / peak_of(pen, pen->ring * DIRECTIONS));
}

static struct short_text tile_name(const struct tile *tile)
{
    struct short_text name;
    snprintf(name.text, sizeof name.text,
             tile->kind == STALLMAP_TILE_IMC        ? "IMC"
             : tile->kind == STALLMAP_TILE_DISABLED ? "x"
             : tile->cpu == UNKNOWN                 ? "%d"
                                                    : "%d/%d",
             tile->cha, tile->cpu);
    return name;
}

static void put_tile(struct pen *pen, const struct tile *tile, int line)
{
    int edge = left_edge(pen, tile->column), inside = pen->tile_width - 2;
    size_t measure = line == 1 ? LLC_LOOKUPS : SF_EVICTIONS;
    put(pen, edge, line ? "|" : "[", NAN);
    if (!line) {
        struct short_text name = tile_name(tile);
        put(pen, edge + 1 + (inside - (int)strlen(name.text) + 1) / 2, name.text, NAN);
    } else if (tile->kind == STALLMAP_TILE_CHA && pen->mesh->measures[measure].counted) {
        char label[sizeof(struct short_text) + 64];
        snprintf(label, sizeof label, "%c%*s", line == 1 ? 'L' : 'S', inside - 1,
                 rate_text(pen, tile->counts[measure]).text);
        put(pen, edge + 1, label, tile->counts[measure] / peak_of(pen, measure));
    }
    put(pen, edge + inside + 1, line ? "|" : "]", NAN);
}

/* The links above a row. */
static void draw_vertical_links(struct pen *pen, int row)
{
    for (int column = 0; column < pen->die->columns; column++) {
        int middle = left_edge(pen, column) + pen->tile_width / 2;
        put_link(pen, row - 1, column, UP, middle);
        put_link(pen, row, column, DOWN, middle + 1);
    }
    end_line(pen);
}

static void draw_row(struct pen *pen, int row, int line)
{
    for (int column = 0; column < pen->die->columns; column++) {
        const struct tile *tile = die_at(pen->die, row, column);
        if (line == 0 && column)
            put_link(pen, row, column, RIGHT, left_edge(pen, column));
        if (tile)
            put_tile(pen, tile, line);
        if (line == 1 && column + 1 < pen->die->columns)
            put_link(pen, row, column, LEFT, left_edge(pen, column) + pen->tile_width);
    }
    end_line(pen);
}

static void draw_grid(struct pen *pen)
{
    const struct die *die = pen->die;
    pen->tile_width = NARROWEST_TILE;
    VEC_EACH (tile, &die->tiles)
        pen->tile_width = MAX(pen->tile_width, (int)strlen(tile_name(tile).text) + 2);
    for (int row = 0; row < die->rows; row++) {
        if (pen->counted)
            draw_vertical_links(pen, row);
        for (int line = 0; line < (pen->counted ? 3 : 1); line++)
            draw_row(pen, row, line);
    }
}

static void write_legend(struct pen *pen)
{
    if (!pen->counted) {
        write_paragraph(pen, "[CHA] or [CHA/CPU]; x is a disabled tile, IMC a memory controller.");
        return;
    }
    write_paragraph(pen, "[CHA/CPU]  L: LLC data lookups  S: snoop-filter evictions  x: disabled");
    if (pen->has_ring)
        write_paragraph(pen,
                        pen->die->mirroring == ASSUMED
                            ? "Arrows: traffic into a CHA. Left and right are assumed: the edges do not tell."
                            : "Arrows: traffic into a CHA. x and IMC tiles pass traffic on but count none.");
}

static bool in_table(const struct pen *pen, size_t measure, bool only_added)
{
    if (!pen->mesh->measures[measure].counted)
        return false;
    return measure >= FIXED_MEASURES ||
           (!only_added && (measure >= LLC_LOOKUPS || measure / DIRECTIONS == pen->ring));
}

static struct short_text heading_of(const struct pen *pen, size_t measure)
{
    static const char *const slice_headings[] = {"LLC reads", "SF evicts", "clock"};
    if (measure >= FIXED_MEASURES)
        return printable_within(pen->mesh->measures[measure].name, 40);
    if (measure >= LLC_LOOKUPS)
        return printable(slice_headings[measure - LLC_LOOKUPS]);
    bool raw = !pen->die->rows && measure % DIRECTIONS >= LEFT;
    return printable(!raw                           ? direction_names[measure % DIRECTIONS]
                     : measure % DIRECTIONS == LEFT ? "left*"
                                                    : "right*");
}

/* Without a tile it is the heading. */
static void draw_table_row(struct pen *pen, const struct tile *tile, bool only_added)
{
    char cell[32] = " CHA   CPU";
    if (tile)
        snprintf(cell, sizeof cell, tile->cpu == UNKNOWN ? "%4d     ?" : "%4d %5d", tile->cha, tile->cpu);
    put(pen, 0, cell, NAN);
    int end = pen->at;
    for (size_t i = 0; pen->counted && i < pen->mesh->measure_count; i++) {
        if (!in_table(pen, i, only_added))
            continue;
        struct short_text text = heading_of(pen, i);
        end += 2 + MAX((int)strlen(text.text), 5);
        double count = NAN;
        if (tile) {
            count = i < LLC_LOOKUPS && pen->die->rows
                        ? tile_traffic(pen->die, tile, pen->ring, i % DIRECTIONS)
                        : tile->counts[i];
            text = rate_text(pen, count);
        }
        put(pen, end - (int)strlen(text.text), text.text, i == CLOCK_TICKS ? NAN : count / peak_of(pen, i));
    }
    end_line(pen);
}

static void draw_table(struct pen *pen, bool only_added)
{
    draw_table_row(pen, NULL, only_added);
    for (int cha = 0; cha < MOST_CHAS; cha++) {
        const struct tile *tile = die_cha(pen->die, cha);
        if (tile)
            draw_table_row(pen, tile, only_added);
    }
    if (pen->has_ring && !pen->die->rows)
        write_paragraph(pen, "* As the counters name them: on a mirrored tile left and right are swapped.");
}

static void write_title(struct pen *pen)
{
    const struct die *die = pen->die;
    fprintf(pen->out, "socket %d: %zu CHAs", die->socket, die_cha_count(die));
    if (!pen->counted && die->capid6)
        fprintf(pen->out, ", CAPID6 0x%08" PRIx64, die->capid6);
    if (pen->has_ring) {
        static const char *const loads[] = {"BL ring (data)", "AD ring (requests)", "AK ring (acks)",
                                            "IV ring (snoops)"};
        fprintf(pen->out, ", %s", loads[pen->ring]);
    }
    if (pen->counted)
        fprintf(pen->out, ", %s a second over %.2f s", pen->mesh->estimated ? "estimates" : "counts",
                pen->mesh->seconds);
    end_line(pen);
}

void mesh_draw(const struct stallmap_mesh *mesh, const struct stallmap_mesh_view *view, FILE *out)
{
    struct pen pen = {.mesh = mesh, .out = out, .color = view->color, .counted = mesh->seconds > 0};
    for (unsigned step = 0; pen.counted && !pen.has_ring && step < RINGS; step++) {
        pen.ring = (view->ring + step) % RINGS;
        pen.has_ring = ring_is_counted(mesh, pen.ring);
    }
    VEC_EACH (die, &mesh->dies) {
        if (view->only_one && die != mesh->dies.items + view->die)
            continue;
        if (pen.die)
            end_line(&pen);
        pen.die = die;
        find_peaks(&pen);
        write_title(&pen);
        bool grid = die->rows && !view->table;
        if (grid) {
            draw_grid(&pen);
            write_legend(&pen);
        }
        if (!grid || (pen.counted && mesh->measure_count > FIXED_MEASURES))
            draw_table(&pen, grid);
    }
    VEC_EACH (note, &mesh->notes)
        write_paragraph(&pen, *note);
}
