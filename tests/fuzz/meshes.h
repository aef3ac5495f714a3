#ifndef TESTS_FUZZ_MESHES_H
#define TESTS_FUZZ_MESHES_H

#include "fuzz.h"

#include <stallmap/mesh.h>

/* A mesh that opens can be written in every way, and its JSON loads again. */
static inline void exercise_mesh(struct stallmap_mesh_options options)
{
    struct stallmap_mesh *mesh, *again;
    struct stallmap_error error = {0};
    options.struct_size = sizeof options;
    if (stallmap_mesh_open(&options, &mesh, &error) < 0) {
        FUZZ_CHECK(*error.message);
        return;
    }
    const struct stallmap_mesh_view views[] = {{sizeof *views, .color = true},
                                               {sizeof *views, .table = true},
                                               {sizeof *views, .format = STALLMAP_FORMAT_CSV}};
    FILE *sink = fopen("/dev/null", "we"), *saved = tmpfile();
    FUZZ_CHECK(sink && saved);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        FUZZ_CHECK(stallmap_mesh_write(mesh, &views[i], sink, NULL) == 0);
    struct stallmap_mesh_view json = {sizeof json, .format = STALLMAP_FORMAT_JSON};
    FUZZ_CHECK(stallmap_mesh_write(mesh, &json, saved, NULL) == 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(saved));
    options = (struct stallmap_mesh_options){sizeof options, .saved_file = path};
    FUZZ_CHECK(stallmap_mesh_open(&options, &again, NULL) == 0);
    stallmap_mesh_close(again);
    stallmap_mesh_close(mesh);
    fclose(saved);
    fclose(sink);
}

#endif
