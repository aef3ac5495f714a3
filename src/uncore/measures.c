/* What a mesh counts, and its notes. */
#include "uncore/mesh.h"

#include <strings.h>

const char *const fixed_measures[FIXED_MEASURES] = {
    "UP_BL_READ",    "DOWN_BL_READ",         "LEFT_BL_READ",    "RIGHT_BL_READ", "UP_AD_READ",
    "DOWN_AD_READ",  "LEFT_AD_READ",         "RIGHT_AD_READ",   "UP_AK_READ",    "DOWN_AK_READ",
    "LEFT_AK_READ",  "RIGHT_AK_READ",        "UP_IV_READ",      "DOWN_IV_READ",  "LEFT_IV_READ",
    "RIGHT_IV_READ", "LLC_DATA_READ_LOOKUP", "SF_EVICTION_ALL", "CHA_CLOCKTICKS"};

int mesh_note(struct stallmap_mesh *mesh, struct stallmap_error *error, const char *format, ...)
{
    char text[1024];
    FORMAT_INTO(text, format);
    VEC_EACH (note, &mesh->notes)
        if (strcmp(*note, text) == 0)
            return 0;
    const char *note = arena_string(&mesh->strings, text);
    return note && vec_push(&mesh->notes, note) ? 0 : fail_memory(error);
}

int mesh_measure(struct stallmap_mesh *mesh, const char *name, struct stallmap_error *error)
{
    for (; mesh->measure_count < FIXED_MEASURES; mesh->measure_count++)
        mesh->measures[mesh->measure_count].name = fixed_measures[mesh->measure_count];
    size_t index = 0;
    while (index < mesh->measure_count && strcasecmp(mesh->measures[index].name, name) != 0)
        index++;
    if (index == MOST_MEASURES)
        return fail(error, E2BIG, "the mesh takes %d events besides its own at most",
                    MOST_MEASURES - FIXED_MEASURES);
    if (index == mesh->measure_count) {
        mesh->measures[index].name = arena_string(&mesh->strings, name);
        if (!mesh->measures[index].name)
            return fail_memory(error);
        mesh->measure_count++;
    }
    mesh->measures[index].counted = true;
    return (int)index;
}

bool ring_is_counted(const struct stallmap_mesh *mesh, enum stallmap_ring ring)
{
    return mesh->measures[ring * DIRECTIONS].counted;
}
