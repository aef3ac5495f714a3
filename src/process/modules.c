#include "process/modules.h"

#include "base/error.h"
#include "binary/build_id.h"
#include "binary/cache.h"
#include "binary/names.h"

#include <limits.h>
#include <sys/stat.h>

struct module_row {
    struct module_key {
        const char *path;
        uint64_t inode, build_id_hash;
        const struct module *replaced; /* itself, once its file has other contents */
        uint32_t major, minor;
    } key;
    struct module *module;
};

void modules_free(struct modules *modules)
{
    TABLE_EACH (struct module_row, row, &modules->by_identity)
        binary_close(row->module->binary);
    table_free(&modules->by_identity);
    arena_free(&modules->arena);
}

bool modules_close_unused(struct modules *modules)
{
    bool closed = false;
    TABLE_EACH (struct module_row, row, &modules->by_identity) {
        struct module *module = row->module;
        if (module->binary && !module->in_use) {
            binary_close(module->binary);
            module->binary = NULL;
            module->tried = false;
            closed = true;
        }
        module->in_use = false;
    }
    return closed;
}

bool modules_bound_routines(struct modules *modules, size_t bytes_max)
{
    size_t bytes = 0;
    TABLE_EACH (struct module_row, row, &modules->by_identity)
        if (row->module->binary)
            bytes += binary_routine_bytes(row->module->binary);
    TABLE_EACH (struct module_row, row, &modules->by_identity)
        if (bytes > bytes_max && row->module->binary)
            binary_drop_routines(row->module->binary);
    return bytes > bytes_max;
}

static enum mapping_kind kind_of(const struct mapping_event *event)
{
    const char *path = event->path;
    if (starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage") ||
        starts_with(path, "[anon_shmem"))
        return event->shared ? MAPPING_SHARED_ANONYMOUS : MAPPING_ANONYMOUS;
    if (!*path || starts_with(path, "//") || starts_with(path, "[anon"))
        return MAPPING_ANONYMOUS;
    if (strcmp(path, "[heap]") == 0)
        return MAPPING_BRK;
    if (starts_with(path, "[stack"))
        return MAPPING_STACK;
    return *path == '[' ? MAPPING_SPECIAL : MAPPING_FILE;
}

static const char *without_deleted(struct modules *modules, const char *path)
{
    const char *deleted = strstr(path, " (deleted)");
    return deleted ? journal_text(modules->journal, "%.*s", (int)(deleted - path), path)
                   : intern(&modules->journal->pool, path);
}

/* Shared memory is often unlinked once it is mapped, and stays the same memory. Some never had a file. */
static const char *path_of(struct modules *modules, const struct mapping_event *event)
{
    bool is_memory = event->shared || starts_with(event->path, "/memfd:");
    return is_memory && !event->executable ? without_deleted(modules, event->path)
                                           : intern(&modules->journal->pool, event->path);
}

static struct module_key key_of(struct modules *modules, const struct mapping_event *event)
{
    const struct file_identity *file = &event->file;
    return (struct module_key){path_of(modules, event),
                               file->inode,
                               hash_bytes(file->build_id, file->build_id_size),
                               NULL,
                               file->major,
                               file->minor};
}

static struct module *module_of(struct modules *modules, const struct mapping_event *event)
{
    struct module_key key = key_of(modules, event);
    struct module_row *row = TABLE_FIND(&modules->by_identity, &key);
    if (row)
        return row->module;
    struct module *module = key.path ? arena_new(&modules->arena, struct module) : NULL;
    if (!module || !(row = LASTING_ROW(&modules->by_identity, struct module_row, &key, NULL)))
        return NULL;
    const char *name = file_name_of(event->path);
    *module = (struct module){
        .path = key.path,
        .name = without_deleted(modules, name) ?: "",
        .identity = event->file,
        .runtime = is_runtime_library(name),
        .tracker =
            starts_with(name, "libstallmap-preload") || strcmp(key.path, "/memfd:" TRACKER_BUFFER_NAME) == 0,
        .space = ++modules->last_space,
    };
    return row->module = module;
}

const struct mapping *modules_mapping(struct modules *modules, struct intern_pool *pool,
                                      const struct mapping_event *event)
{
    struct mapping wanted;
    memset(&wanted, 0, sizeof wanted); /* its padding is interned too */
    wanted.kind = kind_of(event);
    wanted.executable = event->executable;
    bool backed = is_backed(&wanted);
    wanted.shared = event->shared && backed;
    wanted.base = backed                           ? event->start - event->file_offset
                  : wanted.kind == MAPPING_SPECIAL ? event->start
                                                   : 0;
    wanted.module = module_of(modules, event);
    return wanted.module ? intern_bytes(pool, &wanted, sizeof wanted) : NULL;
}

/* Whether the path still leads to the module's inode, as process `pid` or we see it. */
static bool find_file(const struct module *module, uint32_t pid, struct stat *status)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%u/root%s", pid, module->path);
    return (stat(path, status) == 0 || stat(module->path, status) == 0) &&
           status->st_ino == module->identity.inode;
}

static uint64_t version_of(const struct stat *status)
{
    return hash_mix(timespec_nanoseconds(status->st_mtim), (uint64_t)status->st_size) | 1;
}

static bool changed_since(const struct stat *status, uint64_t time)
{
    return clock_now(CLOCK_REALTIME) - timespec_nanoseconds(status->st_ctim) < monotonic_now() - time;
}

void modules_check_version(struct modules *modules, const struct event *event)
{
    enum { UNKNOWN_VERSION = 2 };
    const struct mapping_event *map = &event->map;
    struct module *module = modules->live && map->executable && map->file.inode && !map->file.build_id_size
                                ? module_of(modules, map)
                                : NULL;
    struct stat status;
    if (!module || !find_file(module, event->pid, &status))
        return;
    /* A short program may have ended, and been replaced, before we hear of it. */
    uint64_t version = changed_since(&status, event->time) ? UNKNOWN_VERSION : version_of(&status);
    if (module->version && module->version != version) {
        struct module_key current = key_of(modules, map), former = current;
        former.replaced = module;
        struct module_row *row = LASTING_ROW(&modules->by_identity, struct module_row, &former, NULL);
        if (!journal_check(modules->journal, row))
            return;
        row->module = module;
        table_remove(&modules->by_identity, &current);
        module = module_of(modules, map);
    }
    if (journal_check(modules->journal, module))
        module->version = version;
}

/* perf keeps a copy of each binary that it sampled, and `perf archive` takes those to another machine. */
static bool open_from_perf_cache(struct module *module, struct binary_request request)
{
    struct build_id_text id = build_id_text((struct build_id){request.build_id, request.build_id_size});
    AUTO_FREE char *path =
        *id.digits ? perf_cache_path(".build-id/%.2s/%s/elf", id.digits, id.digits + 2) : NULL;
    if (!path)
        return false;
    request.path = path;
    request.inode = 0;
    return binary_open(&request, &module->binary, NULL) == 0;
}

/* Another machine's file can lack hundreds, so only those with samples are named, and in one note. */
void modules_note_absent(struct modules *modules)
{
    const struct module *first = NULL, *second = NULL;
    size_t count = 0;
    TABLE_EACH (struct module_row, row, &modules->by_identity) {
        const struct module *module = row->module;
        if (!module->why_absent || !module->touches)
            continue;
        count++;
        if (!first || module->touches > first->touches) {
            second = first;
            first = module;
        } else if (!second || module->touches > second->touches) {
            second = module;
        }
    }
    if (!first)
        return;
    const char *others =
        !second      ? " has"
        : count == 2 ? journal_text(modules->journal, " and %s have", second->name)
                     : journal_text(modules->journal, ", %s and %zu more have", second->name, count - 2);
    journal_note(modules->journal,
                 "%s%s no names: %s. `perf archive` brings the binaries from where they ran.", first->name,
                 others, first->why_absent);
}

static bool was_rewritten(const struct modules *modules, const struct module *module, uint32_t pid)
{
    struct stat file;
    if (module->version)
        return find_file(module, pid, &file) && version_of(&file) != module->version;
    return modules->ended_by && !module->identity.build_id_size && stat(module->path, &file) == 0 &&
           file.st_mtime > modules->ended_by;
}

void modules_open_binary(struct modules *modules, struct module *module, uint32_t pid,
                         const struct range *range)
{
    struct binary_request request = {
        .path = module->path,
        .pid = modules->live ? (pid_t)pid : 0,
        .start = range ? range->start : 0,
        .end = range ? range->end : 0,
        .inode = module->identity.inode,
        .build_id = module->identity.build_id,
        .build_id_size = module->identity.build_id_size,
        .alone = modules->without_debug_files,
    };
    module->tried = true;
    /* Another machine's vdso is not this kernel's. */
    if (module->path[0] == '[' && !modules->live)
        return;
    struct stallmap_error why;
    int status = was_rewritten(modules, module, pid)
                     ? fail(&why, ESTALE, "%s was rewritten after the program had loaded it", module->path)
                     : binary_open(&request, &module->binary, &why);
    if (status == -EMFILE)
        journal_note(modules->journal,
                     "Some libraries have no names, because each takes a descriptor: raise `ulimit -n`.");
    else if (status >= 0 || status == -ENOEXEC || module->path[0] == '[')
        return;
    else if (modules->live)
        journal_note(modules->journal, "%s has no names: %s.", module->name, why.message);
    else if (!open_from_perf_cache(module, request))
        module->why_absent = journal_text(modules->journal, "%s", why.message);
}
