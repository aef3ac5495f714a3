/* Which file is mapped where, and the binaries behind those files. */
#include "base/error.h"
#include "resolve/state.h"

#include <limits.h>

struct module_row {
    struct {
        const char *path;
        uint64_t inode, build_id_hash;
        uint32_t major, minor;
    } key;
    struct module *module;
};

void modules_init(struct namer *namer)
{
    namer->modules = TABLE_OF(struct module_row, key);
}

void modules_free(struct namer *namer)
{
    TABLE_EACH (struct module_row, row, &namer->modules)
        if (row->module)
            binary_close(row->module->binary);
    table_free(&namer->modules);
}

bool modules_close_unused(struct namer *namer)
{
    bool closed = false;
    TABLE_EACH (struct module_row, row, &namer->modules) {
        struct module *module = row->module;
        if (module && module->binary && !module->in_use) {
            binary_close(module->binary);
            module->binary = NULL;
            module->tried = false;
            closed = true;
        }
        if (module)
            module->in_use = false;
    }
    return closed;
}

static bool is_runtime(const char *name)
{
    static const char *const prefixes[] = {
        "libc.so",     "libc-",   "libm.so",     "libm-",
        "libpthread",  "ld-",     "libstdc++",   "libc++",
        "libgcc_s",    "libstd-", "libjemalloc", "libtcmalloc",
        "libmimalloc", "[vdso",   "libatomic",   "libstallmap-preload",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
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

static const char *without_deleted(struct namer *namer, const char *path)
{
    const char *deleted = strstr(path, " (deleted)");
    return deleted ? namer_text(namer, "%.*s", (int)(deleted - path), path) : intern(&namer->pool, path);
}

/* Shared memory is often unlinked once it is mapped, and stays the same memory. Some never had a file. */
static const char *path_of(struct namer *namer, const struct mapping_event *event)
{
    bool is_memory = event->shared || starts_with(event->path, "/memfd:");
    return is_memory && !event->executable ? without_deleted(namer, event->path)
                                           : intern(&namer->pool, event->path);
}

static struct module *module_of(struct namer *namer, const struct mapping_event *event)
{
    const struct file_identity *file = &event->file;
    struct module_row wanted = {.key = {path_of(namer, event), file->inode,
                                        hash_bytes(file->build_id, file->build_id_size), file->major,
                                        file->minor}};
    struct module_row *row = wanted.key.path ? table_get(&namer->modules, &wanted.key, NULL) : NULL;
    if (!row || row->module)
        return row ? row->module : NULL;
    if (!(row->module = arena_new(&namer->arena, struct module)))
        return NULL;
    const char *name = file_name_of(event->path);
    *row->module = (struct module){
        .path = wanted.key.path,
        .name = without_deleted(namer, name) ?: "",
        .identity = event->file,
        .runtime = is_runtime(name),
        .space = ++namer->last_space,
    };
    return row->module;
}

void process_map(struct namer *namer, struct process *process, const struct mapping_event *event)
{
    struct mapping wanted;
    memset(&wanted, 0, sizeof wanted); /* its padding is interned too */
    wanted.kind = kind_of(event);
    wanted.executable = event->executable;
    bool backed = wanted.kind == MAPPING_FILE || wanted.kind == MAPPING_SHARED_ANONYMOUS;
    wanted.shared = event->shared && backed;
    wanted.base = backed                           ? event->start - event->file_offset
                  : wanted.kind == MAPPING_SPECIAL ? event->start
                                                   : 0;
    wanted.module = module_of(namer, event);
    const struct mapping *mapping = wanted.module ? intern_bytes(&namer->pool, &wanted, sizeof wanted) : NULL;
    if (!namer_check(namer, mapping))
        return;
    /* The kernel also reports a change of protection, and merged neighbours, as a new mapping. Only another
     * file in its place shows that an earlier mmap is gone. */
    const struct mapping *before = range_map_value(&process->mappings, event->start);
    if (backed && (!before || before->module != mapping->module))
        namer_check(namer, range_map_set(&process->mmap_calls, event->start, event->size, NULL));
    const struct range *find = range_map_find(&process->large_finds, event->start);
    if (find && (wanted.kind != MAPPING_ANONYMOUS || find->start < event->start ||
                 find->end > event->start + event->size))
        namer_check(namer, range_map_set(&process->large_finds, event->start, event->size, NULL));
    process->images_stale |= event->executable || (before && before->executable);
    namer_check(namer, range_map_set(&process->mappings, event->start, event->size, mapping));
}

/* perf keeps a copy of each binary that it sampled, and `perf archive` takes those to another machine. */
static bool open_from_perf_cache(struct module *module, struct binary_request request)
{
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (!request.build_id_size || (!chosen && !home))
        return false;
    char digits[2 * BUILD_ID_MAX + 1], path[PATH_MAX];
    for (size_t i = 0; i < request.build_id_size; i++)
        snprintf(digits + 2 * i, sizeof digits - 2 * i, "%02x", request.build_id[i]);
    snprintf(path, sizeof path, "%s%s/.build-id/%.2s/%s/elf", chosen ?: home, chosen ? "" : "/.debug", digits,
             digits + 2);
    request.path = path;
    request.inode = 0;
    return binary_open(&request, &module->binary, NULL) == 0;
}

/* Another machine's file can lack hundreds, so only those with samples are named, and in one note. */
void modules_note_absent(struct namer *namer)
{
    const struct module *first = NULL, *second = NULL;
    size_t count = 0;
    TABLE_EACH (struct module_row, row, &namer->modules) {
        const struct module *module = row->module;
        if (!module || !module->why_absent || !module->touches)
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
    const char *others = !second      ? " has"
                         : count == 2 ? namer_text(namer, " and %s have", second->name)
                                      : namer_text(namer, ", %s and %zu more have", second->name, count - 2);
    namer_note(namer, "%s%s no names: %s. `perf archive` brings the binaries from where they ran.",
               first->name, others, first->why_absent);
}

static void open_binary(struct namer *namer, const struct process *process, struct module *module,
                        uint64_t address)
{
    const struct range *range = range_map_find(&process->mappings, address);
    struct binary_request request = {
        .path = module->path,
        .pid = namer->options.live ? (pid_t)process->pid : 0,
        .start = range ? range->start : 0,
        .end = range ? range->end : 0,
        .inode = module->identity.inode,
        .build_id = module->identity.build_id,
        .build_id_size = module->identity.build_id_size,
    };
    module->tried = true;
    /* Another machine's vdso is not this kernel's. */
    if (module->path[0] == '[' && !namer->options.live)
        return;
    struct stallmap_error why;
    int status = binary_open(&request, &module->binary, &why);
    if (status == -EMFILE)
        namer_note(namer,
                   "Some libraries have no names, because each takes a descriptor: raise `ulimit -n`.");
    else if (status >= 0 || status == -ENOEXEC || module->path[0] == '[')
        return;
    else if (namer->options.live)
        namer_note(namer, "%s has no names: %s.", module->name, why.message);
    else if (!open_from_perf_cache(module, request))
        module->why_absent = namer_text(namer, "%s", why.message);
}

struct linked_address link_code(struct namer *namer, const struct process *process, struct code_address code)
{
    const struct mapping *mapping = code.mapping;
    if (!mapping || (mapping->kind != MAPPING_FILE && mapping->kind != MAPPING_SPECIAL))
        return (struct linked_address){0};
    struct module *module = mapping->module;
    module->in_use = true;
    if (!module->tried)
        open_binary(namer, process, module, code.address);
    uint64_t bias;
    if (!module->binary || !binary_bias(module->binary, code.address, code.address - mapping->base, &bias))
        return (struct linked_address){0};
    return (struct linked_address){module->binary, code.address - bias, bias};
}

/* Where a binary is loaded, in one process. */
struct image {
    const struct module *module;
    uint64_t bias;
};

static void find_images(struct namer *namer, struct process *process)
{
    process->images_stale = false;
    process->images.ranges.count = 0;
    VEC_EACH (range, &process->mappings.ranges) {
        const struct mapping *mapping = range->value;
        if (!mapping->executable || mapping->kind != MAPPING_FILE)
            continue;
        struct linked_address linked =
            link_code(namer, process, (struct code_address){mapping, range->start});
        if (!linked.binary)
            continue;
        uint64_t low, high;
        binary_extent(linked.binary, &low, &high);
        const void *image =
            intern_bytes(&namer->pool, &(struct image){mapping->module, linked.bias}, sizeof(struct image));
        namer_check(namer, image && range_map_set(&process->images, low + linked.bias, high - low, image));
    }
}

struct linked_address link_data(struct namer *namer, struct process *process, uint64_t address,
                                const struct module **module)
{
    if (process->images_stale)
        find_images(namer, process);
    const struct image *image = range_map_value(&process->images, address);
    const struct mapping *mapping = image ? range_map_value(&process->mappings, address) : NULL;
    /* Nothing reports that a library was unmapped, but another file in its place shows it. */
    if (!image || (mapping && mapping->kind == MAPPING_FILE && mapping->module->path != image->module->path &&
                   !starts_with(mapping->module->path, image->module->path)))
        return (struct linked_address){0};
    *module = image->module;
    return (struct linked_address){image->module->binary, address - image->bias, image->bias};
}
