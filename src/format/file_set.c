#include "format/file_set.h"

#include "base/error.h"
#include "format/codec.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

void file_set_free(struct file_set *set)
{
    vec_free(&set->paths);
    arena_free(&set->arena);
}

/* Where an output name takes its rank. */
static size_t stem_length(const char *name)
{
    const char *extension = strrchr(name, '.');
    return extension ? (size_t)(extension - name) : strlen(name);
}

static bool is_rank_of(const char *name, const char *whole)
{
    size_t stem = stem_length(whole);
    if (strncmp(name, whole, stem) != 0 || name[stem] != '.')
        return false;
    size_t digits = strspn(name + stem + 1, "0123456789");
    return digits && strcmp(name + stem + 1 + digits, whole + stem) == 0;
}

static bool is_recording(DIR *folder, const char *name)
{
    struct stat file;
    if (*name == '.' || fstatat(dirfd(folder), name, &file, 0) != 0 || !S_ISREG(file.st_mode))
        return false;
    /* One that cannot be read is not passed over in silence. */
    if (strcmp(name + stem_length(name), ".rec") == 0)
        return true;
    AUTO_CLOSE int fd = openat(dirfd(folder), name, O_RDONLY | O_CLOEXEC);
    char head[sizeof RECORDING_MAGIC] = "";
    return fd >= 0 && read(fd, head, sizeof head - 1) > 0 && strcmp(head, RECORDING_MAGIC) == 0;
}

static int by_number(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds the ranks of `whole`, or with NULL every recording. `prefix` is "" or ends in a slash. */
static int scan(const char *prefix, const char *whole, struct file_set *set, struct stallmap_error *error)
{
    if (!prefix)
        return fail_memory(error);
    DIR *folder = opendir(*prefix ? prefix : ".");
    if (!folder)
        return whole ? 0 : fail_errno(error, errno, "cannot open %s", prefix);
    bool fits = true;
    for (const struct dirent *entry; fits && (entry = readdir(folder));) {
        if (whole ? !is_rank_of(entry->d_name, whole) : !is_recording(folder, entry->d_name))
            continue;
        const char *path = arena_format(&set->arena, "%s%s", prefix, entry->d_name);
        fits = path && vec_push(&set->paths, path);
    }
    closedir(folder);
    vec_sort(&set->paths, by_number);
    return fits ? 0 : fail_memory(error);
}

static bool look_for_newer_job(const char *path, const struct stat *file, struct file_set *set)
{
    const char *name = file_name_of(path), *extension = name + stem_length(name);
    const char *first = arena_format(&set->arena, "%.*s.0%s", (int)(extension - path), path, extension);
    struct stat rank;
    if (!first || stat(first, &rank) != 0 || rank.st_mtime <= file->st_mtime)
        return first;
    set->warning = arena_format(&set->arena, "%s is older than %s: for that job, name %.*s.*%s", path, first,
                                (int)(extension - path), path, extension);
    return set->warning;
}

int file_set_find(const char *path, struct file_set *set, struct stallmap_error *error)
{
    *set = (struct file_set){0};
    struct stat file, inner;
    const char *name = file_name_of(path);
    if (stat(path, &file) != 0) {
        if (errno == ENOENT && *name)
            TRY(scan(arena_format(&set->arena, "%.*s", (int)(name - path), path), name, set, error));
    } else if (S_ISDIR(file.st_mode)) {
        /* `perf record --threads` writes a folder too. */
        const char *prefix = arena_format(&set->arena, "%s%s", path, *name ? "/" : "");
        const char *data = prefix ? arena_format(&set->arena, "%sdata", prefix) : NULL;
        if (data && stat(data, &inner) == 0 && S_ISREG(inner.st_mode))
            return vec_push(&set->paths, data) ? 0 : fail_memory(error);
        TRY(scan(prefix, NULL, set, error));
        if (!set->paths.count)
            return fail(error, EISDIR, "%s is a directory that holds no recording", path);
    } else if (!look_for_newer_job(path, &file, set)) {
        return fail_memory(error);
    }
    return set->paths.count || vec_push(&set->paths, path) ? 0 : fail_memory(error);
}
