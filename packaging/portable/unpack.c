/* Writes the carried libraries to a folder from which programs can load them. The folder stays, since a
 * daemon may start programs long after we end. For that reason /proc/PID/fd will not do either: the number
 * could by then name anyone's file. */
#include "tracker/unpack.h"

#include "base/error.h"
#include "base/table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

struct carried_file {
    const char *name, *bytes;
    size_t size;
    const char *link_target; /* "" unless it is a symbolic link */
};

extern const struct carried_file carried_files[];

enum { READABLE_FOLDER = 0755, READABLE_FILE = 0644 }; /* the profiled program may become another user */

/* Makes the folder if need be. In one that others can change, they could have their own code preloaded. */
static int enter_own_folder(char path[PATH_MAX], const char *name)
{
    size_t length = strlen(path);
    if (length + strlen(name) + NAME_MAX + 2 >= PATH_MAX)
        return -ENAMETOOLONG;
    snprintf(path + length, PATH_MAX - length, "/%s", name);
    struct stat status;
    if ((mkdir(path, READABLE_FOLDER) == 0 ? chmod(path, READABLE_FOLDER) != 0 : errno != EEXIST) ||
        lstat(path, &status) != 0)
        return -errno;
    bool is_own =
        S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_own ? 0 : -EEXIST;
}

/* Maps it as the loader will, which a security module may refuse. */
static int check_loadable(const char *path, const struct carried_file *file)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (size_t)status.st_size != file->size)
        return -ESTALE;
    void *bytes = mmap(NULL, file->size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    bool is_same = memcmp(bytes, file->bytes, file->size) == 0;
    munmap(bytes, file->size);
    return is_same ? 0 : -ESTALE;
}

/* All at once, since the ranks of a job unpack at the same time. */
static int replace_file(const char *path, const struct carried_file *file)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < file->size)
        return -EFBIG;
    char draft[2 * PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    errno = ENOSPC; /* what a short write means */
    if (write(fd, file->bytes, file->size) == (ssize_t)file->size && fchmod(fd, READABLE_FILE) == 0 &&
        rename(draft, path) == 0)
        return 0;
    int failure = -errno;
    unlink(draft);
    return failure;
}

static int unpack_file(const char *folder, const struct carried_file *file)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file->name);
    if (*file->link_target)
        return symlink(file->link_target, path) == 0 || errno == EEXIST ? 0 : -errno;
    int status = check_loadable(path, file);
    if (status != -ESTALE)
        return status;
    TRY(replace_file(path, file));
    return check_loadable(path, file);
}

/* Fills `folder` with PLACE/stallmap-UID/HASH. Each build has its own, so that none replaces another's. */
static int unpack_below(const char *place, char folder[PATH_MAX])
{
    struct statvfs mount;
    if (!realpath(place, folder) || statvfs(folder, &mount) != 0)
        return -errno;
    if (mount.f_flag & ST_NOEXEC)
        return -ENOEXEC;
    uint64_t hash = 0;
    for (const struct carried_file *file = carried_files; file->name; file++)
        hash = hash_mix(hash, hash_bytes(file->bytes, file->size));
    char name[32], platforms[PATH_MAX];
    snprintf(name, sizeof name, "stallmap-%u", geteuid());
    TRY(enter_own_folder(folder, name));
    snprintf(name, sizeof name, "%016" PRIx64, hash);
    TRY(enter_own_folder(folder, name));
    TRY(enter_own_folder(memcpy(platforms, folder, PATH_MAX), "platforms"));
    for (const struct carried_file *file = carried_files; file->name; file++)
        TRY(unpack_file(folder, file));
    return 0;
}

static const char *refusal_text(int status)
{
    return status == -ENOEXEC  ? "mounted noexec"
           : status == -EEXIST ? "others can change its stallmap folder"
                               : strerror(-status);
}

/* NULL unless `base` is known. */
static const char *joined(char path[PATH_MAX], const char *base, const char *rest)
{
    return base && snprintf(path, PATH_MAX, "%s%s", base, rest) < PATH_MAX ? path : NULL;
}

int unpack_library(const char *name, char path[PATH_MAX], struct stallmap_error *error)
{
    char cache[PATH_MAX], command[PATH_MAX], refusals[sizeof error->message] = "";
    char *beside_command = realpath("/proc/self/exe", command);
    if (beside_command)
        strrchr(beside_command, '/')[1] = '\0';
    const char *const places[] = {getenv("TMPDIR"),
                                  "/tmp",
                                  "/var/tmp",
                                  "/dev/shm",
                                  getenv("XDG_RUNTIME_DIR"),
                                  joined(cache, getenv("HOME"), "/.cache"),
                                  beside_command};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int status = places[i] ? unpack_below(places[i], path) : -ENOENT;
        size_t length = strlen(status == 0 ? path : refusals);
        if (status == 0) {
            snprintf(path + length, PATH_MAX - length, "/%s", name);
            return 0;
        }
        if (status != -ENOENT)
            snprintf(refusals + length, sizeof refusals - length, "; %s: %s", places[i],
                     refusal_text(status));
    }
    return fail(
        error, EACCES,
        "cannot unpack %s: set TMPDIR to a folder that you can write and that is not mounted noexec%s", name,
        refusals);
}
