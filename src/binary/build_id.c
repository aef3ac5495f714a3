#include "binary/build_id.h"

struct build_id_text build_id_text(struct build_id id)
{
    struct build_id_text text = {""};
    if (id.size >= 2 && id.size <= sizeof text.digits / 2)
        for (size_t i = 0; i < id.size; i++)
            snprintf(text.digits + 2 * i, 3, "%02x", id.bytes[i]);
    return text;
}

char *perf_cache_path(const char *format, ...)
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *folder = chosen ?: getenv("HOME");
    AUTO_FREE char *within = folder ? FORMAT_NEW(format) : NULL;
    char *path;
    return within && asprintf(&path, "%s%s/%s", folder, chosen ? "" : "/.debug", within) >= 0 ? path : NULL;
}
