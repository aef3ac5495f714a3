/* Draws dies for a terminal. The 28-tile die fits in 80 by 24. */
#include "base/text.h"
#include "uncore/mesh.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 80, MARGIN = 2, GAP = 6, NARROWEST_TILE = 7 };

struct drawing {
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
static struct short_text rate_text(const struct drawing *drawing, double count)
{
    struct short_text result = {"?"};
    double rate = count / drawing->mesh->seconds;
    const char *prefix = "\0kMGTPE";
    for (; rate >= 999.5 && prefix[1]; prefix++)
        rate /= 1000;
    if (rate < 999.5)
        snprintf(result.text, sizeof result.text, "%.*f%.1s", rate < 9.95 && *prefix, rate, prefix);
    return result;
}

static double peak_of(const struct drawing *drawing, size_t measure)
{
    return drawing->peaks[measure < LLC_LOOKUPS ? measure - measure % DIRECTIONS : measure];
}

static void find_peaks(struct drawing *drawing)
{
    memset(drawing->peaks, 0, sizeof drawing->peaks);
    VEC_EACH (tile, &drawing->die->tiles) {
        for (size_t i = 0; i < MOST_MEASURES; i++) {
            double *peak = &drawing->peaks[i < LLC_LOOKUPS ? i - i % DIRECTIONS : i];
            *peak = fmax(*peak, tile->counts[i]);
        }
    }
}

/* Writes at a column. `heat` runs from 0 to 1, and is NAN for no colour. */
static void put(struct drawing *drawing, int column, const char *text, double heat)
{
    int colour = heat > 0.75 ? 31 : heat > 0.4 ? 33 : heat > 0.1 ? 32 : 0;
    drawing->at += fprintf(drawing->out, "%*s", MAX(column - drawing->at, 0), "") + (int)strlen(text);
    if (drawing->color && colour)
        fprintf(drawing->out, "\033[%dm%s\033[0m", colour, text);
    else
        fputs(text, drawing->out);
}

static void end_line(struct drawing *drawing)
{
    putc('\n', drawing->out);
    drawing->at = 0;
}

static void write_paragraph(const struct drawing *drawing, const char *untrusted)
{
    write_wrapped(drawing->out, untrusted, 0, 0, WIDTH - 1);
}

static int left_edge(const struct drawing *drawing, int column)
{
    return MARGIN + column * (drawing->tile_width + (drawing->counted ? GAP : 2));
}

/* The traffic that enters a tile. A label for a rightward or upward link ends at `column`; the others begin
 * there. Only a CHA has counters, and an idle link is left blank. */
static void put_link(struct drawing *drawing, int row, int tile_column, enum direction direction, int column)
{
    static const char *const formats[] = {"^%s", "v%s", "<%s", "%s>"};
    const struct tile *tile = die_at(drawing->die, row, tile_column);
    if (!drawing->has_ring || !tile || tile->kind != STALLMAP_TILE_CHA)
        return;
    double count = tile_traffic(drawing->die, tile, drawing->ring, direction);
    struct short_text label = phrase(formats[direction], rate_text(drawing, count).text);
    if (direction == UP || direction == RIGHT)
        column -= (int)strlen(label.text);
    if (count != 0)
        put(drawing, column, label.text, count / peak_of(drawing, drawing->ring * DIRECTIONS));
}

static struct short_text tile_name(const struct tile *tile)
{
    if (tile->kind != STALLMAP_TILE_CHA)
        return phrase(tile->kind == STALLMAP_TILE_IMC ? "IMC" : "x");
    return tile->cpu == UNKNOWN ? phrase("%d", tile->cha) : phrase("%d/%d", tile->cha, tile->cpu);
}

static void put_tile(struct drawing *drawing, const struct tile *tile, int line)
{
    int edge = left_edge(drawing, tile->column), inside = drawing->tile_width - 2;
    size_t measure = line == 1 ? LLC_LOOKUPS : SF_EVICTIONS;
    put(drawing, edge, line ? "|" : "[", NAN);
    if (!line) {
        struct short_text name = tile_name(tile);
        put(drawing, edge + 1 + (inside - (int)strlen(name.text) + 1) / 2, name.text, NAN);
    } else if (tile->kind == STALLMAP_TILE_CHA && drawing->mesh->measures[measure].counted) {
        struct short_text label = phrase("%c%*s", line == 1 ? 'L' : 'S', inside - 1,
                                         rate_text(drawing, tile->counts[measure]).text);
        put(drawing, edge + 1, label.text, tile->counts[measure] / peak_of(drawing, measure));
    }
    put(drawing, edge + inside + 1, line ? "|" : "]", NAN);
}

/* The links above a row. */
static void draw_vertical_links(struct drawing *drawing, int row)
{
    for (int column = 0; column < drawing->die->columns; column++) {
        int middle = left_edge(drawing, column) + drawing->tile_width / 2;
        put_link(drawing, row - 1, column, UP, middle);
        put_link(drawing, row, column, DOWN, middle + 1);
    }
    end_line(drawing);
}

static void draw_row(struct drawing *drawing, int row, int line)
{
    for (int column = 0; column < drawing->die->columns; column++) {
        const struct tile *tile = die_at(drawing->die, row, column);
        if (line == 0 && column)
            put_link(drawing, row, column, RIGHT, left_edge(drawing, column));
        if (tile)
            put_tile(drawing, tile, line);
        if (line == 1 && column + 1 < drawing->die->columns)
            put_link(drawing, row, column, LEFT, left_edge(drawing, column) + drawing->tile_width);
    }
    end_line(drawing);
}

static void draw_grid(struct drawing *drawing)
{
    const struct die *die = drawing->die;
    drawing->tile_width = NARROWEST_TILE;
    VEC_EACH (tile, &die->tiles)
        drawing->tile_width = MAX(drawing->tile_width, (int)strlen(tile_name(tile).text) + 2);
    for (int row = 0; row < die->rows; row++) {
        if (drawing->counted)
            draw_vertical_links(drawing, row);
        for (int line = 0; line < (drawing->counted ? 3 : 1); line++)
            draw_row(drawing, row, line);
    }
}

static void write_legend(struct drawing *drawing)
{
    if (!drawing->counted) {
        write_paragraph(drawing, "[CHA] or [CHA/CPU]; x is a disabled tile, IMC a memory controller.");
        return;
    }
    write_paragraph(drawing, "[CHA/CPU]  L: LLC data lookups  S: snoop-filter evictions  x: disabled");
    if (drawing->has_ring)
        write_paragraph(drawing,
                        drawing->die->mirroring == ASSUMED
                            ? "Arrows: traffic into a CHA. Left and right are assumed: the edges do not tell."
                            : "Arrows: traffic into a CHA. x and IMC tiles pass traffic on but count none.");
}

static bool in_table(const struct drawing *drawing, size_t measure, bool only_added)
{
    if (!drawing->mesh->measures[measure].counted)
        return false;
    return measure >= FIXED_MEASURES ||
           (!only_added && (measure >= LLC_LOOKUPS || measure / DIRECTIONS == drawing->ring));
}

static struct short_text heading_of(const struct drawing *drawing, size_t measure)
{
    static const char *const slice_headings[] = {"LLC reads", "SF evicts", "clock"};
    if (measure >= FIXED_MEASURES)
        return printable_within(drawing->mesh->measures[measure].name, 40);
    if (measure >= LLC_LOOKUPS)
        return printable(slice_headings[measure - LLC_LOOKUPS]);
    bool raw = !drawing->die->rows && measure % DIRECTIONS >= LEFT;
    return printable(!raw                           ? direction_names[measure % DIRECTIONS]
                     : measure % DIRECTIONS == LEFT ? "left*"
                                                    : "right*");
}

/* Without a tile it is the heading. */
static void draw_table_row(struct drawing *drawing, const struct tile *tile, bool only_added)
{
    char cell[32] = " CHA   CPU";
    if (tile)
        snprintf(cell, sizeof cell, tile->cpu == UNKNOWN ? "%4d     ?" : "%4d %5d", tile->cha, tile->cpu);
    put(drawing, 0, cell, NAN);
    int end = drawing->at;
    for (size_t i = 0; drawing->counted && i < drawing->mesh->measure_count; i++) {
        if (!in_table(drawing, i, only_added))
            continue;
        struct short_text text = heading_of(drawing, i);
        end += 2 + MAX((int)strlen(text.text), 5);
        double count = NAN;
        if (tile) {
            count = i < LLC_LOOKUPS && drawing->die->rows
                        ? tile_traffic(drawing->die, tile, drawing->ring, i % DIRECTIONS)
                        : tile->counts[i];
            text = rate_text(drawing, count);
        }
        put(drawing, end - (int)strlen(text.text), text.text,
            i == CLOCK_TICKS ? NAN : count / peak_of(drawing, i));
    }
    end_line(drawing);
}

static void draw_table(struct drawing *drawing, bool only_added)
{
    draw_table_row(drawing, NULL, only_added);
    for (int cha = 0; cha < MOST_CHAS; cha++) {
        const struct tile *tile = die_cha(drawing->die, cha);
        if (tile)
            draw_table_row(drawing, tile, only_added);
    }
    if (drawing->has_ring && !drawing->die->rows)
        write_paragraph(drawing,
                        "* As the counters name them: on a mirrored tile left and right are swapped.");
}

static void write_title(struct drawing *drawing)
{
    const struct die *die = drawing->die;
    fprintf(drawing->out, "socket %d: %zu CHAs", die->socket, die_cha_count(die));
    if (!drawing->counted && die->capid6)
        fprintf(drawing->out, ", CAPID6 0x%08" PRIx64, die->capid6);
    if (drawing->has_ring) {
        static const char *const loads[] = {"BL ring (data)", "AD ring (requests)", "AK ring (acks)",
                                            "IV ring (snoops)"};
        fprintf(drawing->out, ", %s", loads[drawing->ring]);
    }
    if (drawing->counted)
        fprintf(drawing->out, ", %s a second over %.2f s", drawing->mesh->estimated ? "estimates" : "counts",
                drawing->mesh->seconds);
    end_line(drawing);
}

void mesh_draw(const struct stallmap_mesh *mesh, const struct stallmap_mesh_view *view, FILE *out)
{
    struct drawing drawing = {.mesh = mesh, .out = out, .color = view->color, .counted = mesh->seconds > 0};
    for (unsigned step = 0; drawing.counted && !drawing.has_ring && step < RINGS; step++) {
        drawing.ring = (view->ring + step) % RINGS;
        drawing.has_ring = ring_is_counted(mesh, drawing.ring);
    }
    VEC_EACH (die, &mesh->dies) {
        if (view->only_one && die != mesh->dies.items + view->die)
            continue;
        if (drawing.die)
            end_line(&drawing);
        drawing.die = die;
        find_peaks(&drawing);
        write_title(&drawing);
        bool grid = die->rows && !view->table;
        if (grid) {
            draw_grid(&drawing);
            write_legend(&drawing);
        }
        if (!grid || (drawing.counted && mesh->measure_count > FIXED_MEASURES))
            draw_table(&drawing, grid);
    }
    VEC_EACH (note, &mesh->notes)
        write_paragraph(&drawing, *note);
}
