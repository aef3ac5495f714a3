/* The id that a linker gives each build, and the paths that are made from it. */
#ifndef BINARY_BUILD_ID_H
#define BINARY_BUILD_ID_H

#include "base/util.h"

struct build_id {
    const uint8_t *bytes;
    size_t size;
};

struct build_id_text {
    char digits[2 * 64 + 1];
};

/* In hexadecimal. Empty if the id is too short or too long to be one. */
struct build_id_text build_id_text(struct build_id id);
/* A path within the folder where perf keeps copies of what it sampled, to be freed. NULL if there is none. */
PRINTF_LIKE(1, 2) char *perf_cache_path(const char *format, ...);

#endif
