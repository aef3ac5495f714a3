/* The mesh as JSON, which is also how counts are saved, and as CSV. */
#include "base/json_parts.h"
#include "base/sheet.h"
#include "base/sized.h"
#include "uncore/mesh.h"

#include <math.h>

static json_t *json_tile(const struct stallmap_mesh *mesh, const struct die *die, const struct tile *tile)
{
    json_t *object =
        json_pack("{so so ss so so}", "row", id_json(tile->row), "column", id_json(tile->column), "kind",
                  tile_kind_names[tile->kind], "cha", id_json(tile->cha), "cpu", id_json(tile->cpu));
    if (mesh->seconds <= 0 || tile->kind != STALLMAP_TILE_CHA)
        return object;
    json_t *traffic = json_object(), *counts = json_object();
    for (unsigned ring = 0; ring < RINGS; ring++) {
        if (!ring_is_counted(mesh, ring))
            continue;
        json_t *arrivals = json_object();
        for (enum direction way = UP; way < DIRECTIONS; way++)
            arrivals =
                with_key(arrivals, direction_names[way], json_count(tile_traffic(die, tile, ring, way)));
        traffic = with_key(traffic, ring_names[ring], arrivals);
    }
    for (size_t i = 0; i < mesh->measure_count; i++) {
        char key[4200];
        if (mesh->measures[i].counted)
            counts = with_key(counts, stallmap_printable(mesh->measures[i].name, key, sizeof key),
                              json_count(tile->counts[i]));
    }
    return with_key(with_key(object, "traffic", traffic), "counts", counts);
}

static json_t *json_die(const struct stallmap_mesh *mesh, const struct die *die)
{
    json_t *tiles = json_array();
    VEC_EACH (tile, &die->tiles)
        tiles = append(tiles, json_tile(mesh, die, tile));
    return json_pack("{si so so so ss? ss? so}", "id", die->socket, "capid6",
                     die->capid6 ? json_hex(die->capid6) : json_null(), "rows",
                     id_json(die->rows ? die->rows : UNKNOWN), "columns",
                     id_json(die->rows ? die->columns : UNKNOWN), "mirrored",
                     die->rows ? mirrored_names[die->mirrored] : NULL, "mirroring",
                     die->rows ? certainty_names[die->mirroring] : NULL, "tiles", tiles);
}

static json_t *json_mesh(const struct stallmap_mesh *mesh)
{
    json_t *sockets = json_array(), *notes = json_array();
    VEC_EACH (die, &mesh->dies)
        sockets = append(sockets, json_die(mesh, die));
    VEC_EACH (note, &mesh->notes)
        notes = append(notes, json_text(*note));
    return json_pack("{ss so sb so so}", "cpu", mesh->cpu.id, "seconds",
                     json_measure(mesh->seconds > 0 ? mesh->seconds : NAN), "estimated", mesh->estimated,
                     "sockets", sockets, "notes", notes);
}

static void write_cell(struct sheet *sheet, double value)
{
    sheet_real(sheet, "%.0f", value >= 0 ? value : NAN);
}

static void write_csv_heading(const struct stallmap_mesh *mesh, struct sheet *sheet)
{
    static const char *const fixed[] = {"socket", "kind", "row", "column", "cha", "cpu", "seconds"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        sheet_text(sheet, fixed[i]);
    for (size_t i = 0; i < LLC_LOOKUPS; i++)
        if (mesh->measures[i].counted)
            sheet_text(sheet, sheet_string(sheet, "%s_%s", ring_names[i / DIRECTIONS],
                                           direction_names[i % DIRECTIONS]));
    for (size_t i = 0; i < mesh->measure_count; i++)
        if (mesh->measures[i].counted)
            sheet_text(sheet, mesh->measures[i].name);
    sheet_end_row(sheet);
}

static void write_csv_row(const struct stallmap_mesh *mesh, const struct die *die, const struct tile *tile,
                          struct sheet *sheet)
{
    const int place[] = {tile->row, tile->column, tile->cha, tile->cpu};
    write_cell(sheet, die->socket);
    sheet_text(sheet, tile_kind_names[tile->kind]);
    for (size_t i = 0; i < COUNT_OF(place); i++)
        write_cell(sheet, place[i]);
    sheet_real(sheet, "%.6f", mesh->seconds > 0 ? mesh->seconds : NAN);
    for (unsigned i = 0; i < LLC_LOOKUPS; i++)
        if (mesh->measures[i].counted)
            write_cell(sheet, tile_traffic(die, tile, i / DIRECTIONS, i % DIRECTIONS));
    for (size_t i = 0; i < mesh->measure_count; i++)
        if (mesh->measures[i].counted)
            write_cell(sheet, tile->counts[i]);
    sheet_end_row(sheet);
}

int stallmap_mesh_write(const struct stallmap_mesh *mesh, const struct stallmap_mesh_view *chosen, FILE *out,
                        struct stallmap_error *error)
{
    struct stallmap_mesh_view view;
    TRY(sized_read(&view, sizeof view, chosen, error));
    USE_C_LOCALE();
    if (view.format > STALLMAP_FORMAT_CSV || (unsigned)view.ring >= RINGS || view.die >= mesh->dies.count)
        return fail(error, EINVAL, "the mesh has no such die or ring, or is not written in that format");
    if (view.format == STALLMAP_FORMAT_JSON)
        return json_write(json_mesh(mesh), view.one_line, out, error);
    if (view.format == STALLMAP_FORMAT_TEXT) {
        mesh_draw(mesh, &view, out);
        return output_finish(out, error);
    }
    struct sheet sheet = sheet_of_csv(out, NULL);
    if (!view.no_heading)
        write_csv_heading(mesh, &sheet);
    VEC_EACH (die, &mesh->dies)
        VEC_EACH (tile, &die->tiles)
            write_csv_row(mesh, die, tile, &sheet);
    sheet_free(&sheet);
    return output_finish(out, error);
}
