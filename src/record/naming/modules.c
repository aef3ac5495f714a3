/* Which file is mapped where, and the binaries behind those files. */
#include "base/error.h"
#include "record/naming/state.h"

#include <inttypes.h>

struct module_row {
    struct {
        const char *path;
        uint64_t inode, build_id_hash;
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

static struct module *module_of(struct namer *namer, const struct mapping_event *event)
{
    struct module_row wanted = {.key = {intern(&namer->pool, event->path), event->file.inode,
                                        hash_bytes(event->file.build_id, event->file.build_id_size)}};
    struct module_row *row = wanted.key.path ? table_get(&namer->modules, &wanted.key, NULL) : NULL;
    if (!row || row->module)
        return row ? row->module : NULL;
    if (!(row->module = arena_new(&namer->arena, struct module)))
        return NULL;
    const char *name = file_name_of(event->path), *deleted = strstr(name, " (deleted)");
    *row->module = (struct module){
        .path = wanted.key.path,
        .name = namer_text(namer, "%.*s", (int)(deleted ? (size_t)(deleted - name) : strlen(name)), name),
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
    process->images_stale |= event->executable || (before && before->executable);
    namer_check(namer, range_map_set(&process->mappings, event->start, event->size, mapping));
}

void process_discover(struct namer *namer, struct process *process)
{
    AUTO_FREE char *maps = machine_read(NULL, "/proc/%u/maps", process->pid);
    if (!maps && errno == EACCES)
        namer_note(namer, "Other users' processes have no names: reading their /proc/PID/maps takes root.");
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct mapping_event event = {0};
        uint64_t end;
        char mode[5];
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &event.start, &end,
                   mode, &event.file_offset, &event.file.major, &event.file.minor, &event.file.inode,
                   &path_at) != 7)
            continue;
        event.size = end - event.start;
        event.path = line + path_at;
        event.executable = mode[2] == 'x';
        event.shared = mode[3] == 's';
        process_map(namer, process, &event);
    }
}

void process_cover(struct namer *namer, struct process *process, uint64_t address)
{
    if (!namer->by_signal || range_map_find(&process->mappings, address) ||
        monotonic_now() < process->discover_due)
        return;
    process->discover_due = monotonic_now() + SECOND / 4;
    process_discover(namer, process);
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
    if (status < 0 && status != -ENOEXEC && module->path[0] != '[')
        namer_note(namer, "%s has no names: %s.", module->name, why.message);
}

struct linked_address link_code(struct namer *namer, const struct process *process, struct code_address code)
{
    const struct mapping *mapping = code.mapping;
    if (!mapping || (mapping->kind != MAPPING_FILE && mapping->kind != MAPPING_SPECIAL))
        return (struct linked_address){0};
    struct module *module = mapping->module;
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
