/* Reads a mesh that was saved as JSON. */
#include "uncore/mesh.h"

#include <jansson.h>
#include <strings.h>

enum { MOST_NOTES = 256 };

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
    json_object_foreach (counts, name, value) {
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
    json_auto_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &cause);
    if (!document)
        return fail(
            error, EINVAL, "%s:%d:%d: %s%s", name, cause.line, cause.column, cause.text,
            json_error_code(&cause) == json_error_end_of_input_expected ? "; a file holds one interval" : "");
    return read_document(mesh, document, name, error);
}
