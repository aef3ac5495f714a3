/* The mesh as JSON, which is also how counts are saved, and as CSV. */
#include "base/json_parts.h"
#include "base/sheet.h"
#include "base/sized.h"
#include "uncore/mesh.h"

#include <math.h>
#include <strings.h>

enum { MOST_NOTES = 256 };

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

struct loader {
    struct stallmap_mesh *mesh;
    char place[400]; /* the file, socket and tile being read */
    struct stallmap_error *error;
};

/* An absent or null number is UNKNOWN. */
static int read_number(struct loader *loader, const json_t *object, const char *key, int limit, int *number)
{
    const json_t *value = json_object_get(object, key);
    *number = UNKNOWN;
    if (!value || json_is_null(value))
        return 0;
    if (!json_is_integer(value) || json_integer_value(value) < 0 || json_integer_value(value) >= limit)
        return fail(loader->error, EINVAL, "%s: \"%s\" must be null or a whole number below %d",
                    loader->place, key, limit);
    *number = (int)json_integer_value(value);
    return 0;
}

/* Returns which of three words it is; the first if it is absent or null. */
static int read_word(struct loader *loader, const json_t *object, const char *key, const char *const words[3])
{
    const json_t *value = json_object_get(object, key);
    for (int i = 0; i < 3; i++)
        if (!value || json_is_null(value) ||
            (json_is_string(value) && strcasecmp(json_string_value(value), words[i]) == 0))
            return i;
    return fail(loader->error, EINVAL, "%s: \"%s\" must be %s, %s or %s", loader->place, key, words[0],
                words[1], words[2]);
}

static int read_counts(struct loader *loader, json_t *counts, struct tile *tile)
{
    const char *name;
    json_t *value;
    if (counts && !json_is_object(counts) && !json_is_null(counts))
        return fail(loader->error, EINVAL, "%s: \"counts\" must be an object", loader->place);
    json_object_foreach(counts, name, value)
    {
        int measure = mesh_measure(loader->mesh, name, loader->error);
        TRY(measure);
        if (json_is_null(value))
            continue;
        if (!json_is_number(value) || json_number_value(value) < 0 || json_number_value(value) >= 0x1p63)
            return fail(loader->error, EINVAL, "%s: the count of %s must be null or a number from 0 to 2^63",
                        loader->place, name);
        tile->counts[measure] = json_number_value(value);
    }
    return 0;
}

static int read_tile(struct loader *loader, const json_t *object, struct die *die)
{
    int kind = read_word(loader, object, "kind", tile_kind_names);
    TRY(kind);
    struct tile tile = tile_new((enum stallmap_tile_kind)kind, UNKNOWN, UNKNOWN, UNKNOWN);
    TRY(read_number(loader, object, "row", LONGEST_SIDE, &tile.row));
    TRY(read_number(loader, object, "column", LONGEST_SIDE, &tile.column));
    if (kind == STALLMAP_TILE_CHA) {
        TRY(read_number(loader, object, "cha", MOST_CHAS, &tile.cha));
        TRY(read_number(loader, object, "cpu", 1 << 20, &tile.cpu));
        TRY(read_counts(loader, json_object_get(object, "counts"), &tile));
        if (tile.cha == UNKNOWN)
            return fail(loader->error, EINVAL, "%s: \"cha\" is missing", loader->place);
    }
    bool placed = tile.row != UNKNOWN;
    if (placed != (tile.column != UNKNOWN) || (die->tiles.count && placed != (die->rows > 0)))
        return fail(loader->error, EINVAL, "%s: every tile needs a row and a column, or none may have one",
                    loader->place);
    die->rows = MAX(die->rows, tile.row + 1);
    die->columns = MAX(die->columns, tile.column + 1);
    return vec_push(&die->tiles, tile) ? 0 : fail_memory(loader->error);
}

static int read_die(struct loader *loader, const json_t *object, const char *name, struct die *die)
{
    size_t index = loader->mesh->dies.count - 1;
    const json_t *tiles = json_object_get(object, "tiles");
    snprintf(loader->place, sizeof loader->place, "%.300s: sockets[%zu]", name, index);
    if (!json_is_array(tiles) || json_array_size(tiles) > MOST_CHAS)
        return fail(loader->error, EINVAL, "%s: \"tiles\" must be an array of %d at most", loader->place,
                    MOST_CHAS);
    int mirrored = read_word(loader, object, "mirrored", mirrored_names), rows, columns;
    int mirroring = read_word(loader, object, "mirroring", certainty_names);
    TRY(MIN(mirrored, mirroring));
    TRY(read_number(loader, object, "id", 1 << 20, &die->socket));
    TRY(read_number(loader, object, "rows", LONGEST_SIDE + 1, &rows));
    TRY(read_number(loader, object, "columns", LONGEST_SIDE + 1, &columns));
    const char *capid6 = json_string_value(json_object_get(object, "capid6"));
    die->capid6 = capid6 ? strtoull(capid6, NULL, 16) : 0;
    die->socket = die->socket == UNKNOWN ? (int)index : die->socket;
    die->mirrored = (enum mirrored)mirrored;
    die->mirroring = (enum certainty)mirroring;
    for (size_t i = 0; i < json_array_size(tiles); i++) {
        snprintf(loader->place, sizeof loader->place, "%.300s: sockets[%zu].tiles[%zu]", name, index, i);
        TRY(read_tile(loader, json_array_get(tiles, i), die));
    }
    if (die->rows) {
        die->rows = MAX(die->rows, rows);
        die->columns = MAX(die->columns, columns);
    }
    die_calibrate(die);
    return die_check(die, name, loader->error);
}

static int read_document(struct stallmap_mesh *mesh, const json_t *document, const char *name,
                         struct stallmap_error *error)
{
    struct loader loader = {.mesh = mesh, .error = error};
    const json_t *sockets = json_object_get(document, "sockets"), *notes = json_object_get(document, "notes");
    if (!json_array_size(sockets) || json_array_size(sockets) > MOST_DIES)
        return fail(error, EINVAL, "%s is not from `stallmap mesh`: \"sockets\" must be an array of 1 to %d",
                    name, MOST_DIES);
    const char *cpu = json_string_value(json_object_get(document, "cpu"));
    cpu_identity_parse(cpu ? cpu : "", &mesh->cpu, NULL);
    mesh->seconds = json_number_value(json_object_get(document, "seconds"));
    mesh->estimated = json_is_true(json_object_get(document, "estimated"));
    for (size_t i = 0; i < json_array_size(sockets); i++) {
        if (!vec_push(&mesh->dies, (struct die){.cpu = UNKNOWN}))
            return fail_memory(error);
        TRY(read_die(&loader, json_array_get(sockets, i), name, &mesh->dies.items[i]));
    }
    if (mesh->measure_count && mesh->seconds < 1e-9)
        return fail(error, EINVAL, "%s has counts, so \"seconds\" must be above 0", name);
    if (!mesh->measure_count)
        mesh->seconds = 0;
    for (size_t i = 0; i < MIN(json_array_size(notes), MOST_NOTES); i++)
        if (json_is_string(json_array_get(notes, i)))
            TRY(mesh_note(mesh, error, "%s", json_string_value(json_array_get(notes, i))));
    return 0;
}

int mesh_parse_saved(struct stallmap_mesh *mesh, const char *text, const char *name,
                     struct stallmap_error *error)
{
    json_error_t cause;
    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &cause);
    if (!document)
        return fail(
            error, EINVAL, "%s:%d:%d: %s%s", name, cause.line, cause.column, cause.text,
            json_error_code(&cause) == json_error_end_of_input_expected ? "; a file holds one interval" : "");
    int status = read_document(mesh, document, name, error);
    json_decref(document);
    return status;
}
