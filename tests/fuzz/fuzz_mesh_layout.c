#include "meshes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_file file = fuzz_file(data, size);
    struct stallmap_mesh_options options = {.cpu = "GenuineIntel-6-8F-8", .layout_file = file.path};
    exercise_mesh(options);
    options.capid6 = "b,7";
    exercise_mesh(options);
    return 0;
}
