#include "tracker/environment.h"

#include "base/error.h"
#include "base/table.h"
#include "tracker/unpack.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#define LIBRARY_NAME "libstallmap-preload.so"
#define REMEDIES_NAME "libstallmap-remedies.so"
#define LOADER_SYNTAX " :$" /* which LD_PRELOAD has no way to quote */

static bool find_near(const char *file, char found[PATH_MAX])
{
    static const char *const places[] = {".", ("../" TRACKER_FOLDER), "stallmap"};
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath(file, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, sizeof path, "%s/%s/" LIBRARY_NAME, folder, places[i]);
        if (realpath(path, found))
            return true;
    }
    return false;
}

static int find_library(const char *given, char found[PATH_MAX], struct stallmap_error *error)
{
    if (given)
        return realpath(given, found) ? 0 : fail_errno(error, errno, "cannot use the tracker %s", given);
    if (unpack_library)
        return unpack_library(LIBRARY_NAME, found, error);
    Dl_info ours;
    if (find_near("/proc/self/exe", found) ||
        (dladdr((void *)find_library, &ours) && ours.dli_fname[0] == '/' && find_near(ours.dli_fname, found)))
        return 0;
    return fail(error, ENOENT, "cannot find " LIBRARY_NAME " beside this program or in ../" TRACKER_FOLDER);
}

/* Replaces `folder` by a link to it. The link stays, since a daemon may start programs long after we end. */
static int give_plain_name(char folder[PATH_MAX], struct stallmap_error *error)
{
    char links[32], link[64];
    snprintf(links, sizeof links, "/tmp/stallmap-%u", geteuid());
    snprintf(link, sizeof link, "%s/%016" PRIx64, links, hash_bytes(folder, strlen(folder)));
    struct stat status;
    mkdir(links, 0755);
    if (lstat(links, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH) || (symlink(folder, link) != 0 && errno != EEXIST))
        return fail(error, EINVAL, "LD_PRELOAD cannot name %s, and %s cannot hold a link to it", folder,
                    links);
    memcpy(folder, link, sizeof link);
    return 0;
}

/* Names the tracker, or the remedy library beside it. */
static int name_for_loader(struct arena *arena, const char *library, bool remedies, char **name,
                           struct stallmap_error *error)
{
    char folder[PATH_MAX], path[PATH_MAX + 64];
    TRY(find_library(library, folder, error));
    const char *file = remedies ? REMEDIES_NAME : arena_string(arena, file_name_of(folder));
    if (!file)
        return fail_memory(error);
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/%s", folder, file);
    if (remedies && access(path, R_OK) != 0)
        return fail_errno(error, errno, "cannot use %s", path);
    if (strpbrk(folder, LOADER_SYNTAX))
        TRY(give_plain_name(folder, error));
    snprintf(path, sizeof path, "%s/platforms/x86_64%s.so", folder, remedies ? "-remedies" : "");
    if ((remedies || strcmp(file, LIBRARY_NAME) == 0) && access(path, R_OK) == 0)
        file = remedies ? "platforms/$PLATFORM-remedies.so" : "platforms/$PLATFORM.so";
    *name = arena_format(arena, "%s/%s", folder, file);
    return *name ? 0 : fail_memory(error);
}

/* NAME=OURS, followed by what the user has set. */
static char *put_first(struct arena *arena, const char *name, const char *ours)
{
    const char *theirs = getenv(name);
    return arena_format(arena, "%s=%s%s%s", name, ours, theirs && *theirs ? ":" : "", theirs ? theirs : "");
}

static int make_environment(struct arena *arena, const char *name, char *channel, char ***environment,
                            struct stallmap_error *error)
{
    /* The tracker has this option as a default too, but a program's own defaults would replace it. */
    char *added[] = {channel, put_first(arena, "LD_PRELOAD", name),
                     put_first(arena, "ASAN_OPTIONS", "verify_asan_link_order=0")};
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **variables = arena_array(arena, count + COUNT_OF(added) + 1, sizeof *variables);
    if (!variables || !added[0] || !added[1] || !added[2])
        return fail_memory(error);
    *environment = variables;
    for (size_t i = 0; i < count; i++) {
        bool replaced = false;
        for (size_t j = 0; j < COUNT_OF(added); j++)
            replaced |= strncmp(environ[i], added[j], strcspn(added[j], "=") + 1) == 0;
        if (!replaced && !(*variables++ = arena_string(arena, environ[i])))
            return fail_memory(error);
    }
    memcpy(variables, added, sizeof added);
    return 0;
}

int tracker_make_environment(struct arena *arena, const char *library, char *channel, char ***environment,
                             struct stallmap_error *error)
{
    char *name = NULL;
    TRY(name_for_loader(arena, library, false, &name, error));
    return make_environment(arena, name, channel, environment, error);
}

int remedies_make_environment(struct arena *arena, const char *tracker, char *plan, const char *allocator,
                              char ***environment, struct stallmap_error *error)
{
    char *name = NULL;
    TRY(name_for_loader(arena, tracker, true, &name, error));
    if (allocator && !(name = arena_format(arena, "%s:%s", name, allocator)))
        return fail_memory(error);
    return make_environment(arena, name, plan, environment, error);
}
