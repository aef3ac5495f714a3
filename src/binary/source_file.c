#include "binary/source_file.h"

#include "base/util.h"
#include "binary/internal.h"

#include <errno.h>
#include <strings.h>
#include <zlib.h>

enum { SOURCE_SIZE_MAX = 32 << 20 };

static bool is_named_as_source(const char *path)
{
    static const char *const endings[] = {"c",     "h",   "cc",  "cpp", "cxx", "c++", "cppm", "hh",  "hpp",
                                          "hxx",   "h++", "inc", "inl", "ipp", "tcc", "tpp",  "cu",  "cuh",
                                          "hip",   "m",   "mm",  "rs",  "go",  "zig", "d",    "nim", "f",
                                          "for",   "f77", "f90", "f95", "f03", "f08", "adb",  "ads", "pas",
                                          "swift", "ml",  "hs",  "pyx", "y",   "l",   "s",    "asm", "ispc"};
    const char *dot = strrchr(file_name_of(path), '.');
    for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
        if (strcasecmp(dot + 1, endings[i]) == 0)
            return true;
    return false;
}

int source_file_read(const char *path, struct source_file *file)
{
    *file = (struct source_file){0};
    if (!is_named_as_source(path))
        return -ENOEXEC;
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_CLOSE int fd = !real                      ? -errno
                        : is_named_as_source(real) ? open_regular_file(NULL, 0, real)
                                                   : -ENOEXEC;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fd < 0 ? fd : -EIO;
    if (status.st_size > SOURCE_SIZE_MAX)
        return -EFBIG;
    size_t size = (size_t)status.st_size;
    char *text = calloc(1, size + 1);
    if (!text)
        return -ENOMEM;
    int failure = read(fd, text, size) != status.st_size ? -EIO : memchr(text, 0, size) ? -ENOEXEC : 0;
    if (failure)
        free(text);
    else
        *file = (struct source_file){text, size, (uint32_t)crc32_z(0, (Bytef *)text, size), status.st_mtime};
    return failure;
}

struct source_reading {
    const char *path;
    struct source_file *file;
};

static int read_source(void *context)
{
    const struct source_reading *reading = context;
    return source_file_read(reading->path, reading->file);
}

int source_file_read_for(const struct binary *binary, const char *path, struct source_file *file)
{
    return call_with_rights(&binary->rights, read_source, &(struct source_reading){path, file});
}
