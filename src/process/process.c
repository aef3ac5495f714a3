#include "process/process.h"

#include "binary/jit_map.h"
#include "machine/tasks.h"

enum {
    TLS_BLOCKS_MAX = 4096,
    RELEASED_SIZE_MIN = 8192, /* holds a whole page, wherever it lies */
    RELEASED_RANGES_MAX = 4096,
};

struct shared_pool {
    size_t users;
    struct intern_pool contents;
};

/* Every exec maps its files at new addresses, so a build's descriptions of them must go with each process. */
static struct intern_pool *pool_of(struct process *process)
{
    if (!process->pool && process->modules->frees_mappings &&
        (process->pool = calloc(1, sizeof *process->pool)))
        process->pool->users = 1;
    return process->pool ? &process->pool->contents : &process->modules->journal->pool;
}

void process_clear(struct process *process)
{
    range_map_free(&process->mappings);
    range_map_free(&process->images);
    range_map_free(&process->mmap_calls);
    range_map_free(&process->stacks);
    range_map_free(&process->released);
    heap_free(process->heap);
    call_links_free(&process->links);
    if (process->pool && !--process->pool->users) {
        intern_pool_free(&process->pool->contents);
        free(process->pool);
    }
    vec_free(&process->tls_blocks);
    range_map_free(&process->late_tls);
    jit_map_close(process->generated);
    range_map_free(&process->arenas);
    range_map_free(&process->large_mappings);
    *process = (struct process){.modules = process->modules,
                                .pid = process->pid,
                                .space = ++process->modules->last_space,
                                .thread_count = process->thread_count,
                                .name = process->name};
}

void process_inherit(struct process *child, struct process *parent)
{
    child->name = parent->name;
    child->tracking = parent->tracking;
    child->skips_blocks = parent->skips_blocks;
    child->images_stale = true;
    if ((child->pool = parent->pool))
        child->pool->users++;
    journal_check(child->modules->journal,
                  range_map_copy(&child->mappings, &parent->mappings) &&
                      range_map_copy(&child->mmap_calls, &parent->mmap_calls) &&
                      range_map_copy(&child->arenas, &parent->arenas) &&
                      range_map_copy(&child->late_tls, &parent->late_tls) &&
                      range_map_copy(&child->large_mappings, &parent->large_mappings) &&
                      call_links_share(&child->links, &parent->links) &&
                      vec_append(&child->tls_blocks, parent->tls_blocks.items, parent->tls_blocks.count) &&
                      (!parent->heap || (child->heap = heap_copy(parent->heap))));
}

static bool note_release(struct process *process, struct heap_block block)
{
    if (process->released.count > RELEASED_RANGES_MAX)
        range_map_free(&process->released);
    return block.size < RELEASED_SIZE_MIN ||
           range_map_set(&process->released, block.address, block.size, chain_as_value(block.chain));
}

static bool apply_mapping(struct process *process, const struct mapping *mapping, uint64_t start,
                          uint64_t size)
{
    bool fits = true;
    uint64_t end = start + size;
    const struct range *former = range_map_find(&process->mappings, start);
    const struct mapping *before = former ? former->value : NULL;
    /* The kernel also reports a change of protection, and merged neighbours, as a new mapping. Only another
     * file in its place shows that an earlier mmap is gone. */
    if (is_backed(mapping) && (!before || before->module != mapping->module))
        fits &= range_map_set(&process->mmap_calls, start, size, NULL);
    const struct range *large = range_map_find(&process->large_mappings, start);
    if (large && (mapping->kind != MAPPING_ANONYMOUS || large->start < start || large->end > end))
        fits &= range_map_set(&process->large_mappings, start, size, NULL);
    /* The kernel tells only of the heap's growth. If that ends short of an earlier one, it had shrunk. */
    if (mapping->kind == MAPPING_BRK && former && former->end > end &&
        !range_map_find(&process->released, end))
        fits &= note_release(process, (struct heap_block){.address = end, .size = former->end - end});
    process->images_stale |= mapping->executable || (before && before->executable);
    return range_map_set(&process->mappings, start, size, mapping) && fits;
}

void process_map(struct process *process, const struct mapping_event *event)
{
    const struct mapping *mapping = modules_mapping(process->modules, pool_of(process), event);
    journal_check(process->modules->journal,
                  mapping && apply_mapping(process, mapping, event->start, event->size));
}

void process_forget_blocks(struct process *process)
{
    heap_free(process->heap);
    process->heap = NULL;
    range_map_free(&process->late_tls);
    range_map_free(&process->mmap_calls);
    journal_note(process->modules->journal,
                 "The recorder fell behind the program's allocations: some heap data has no names.");
}

static bool define_link(struct process *process, const struct event *event)
{
    struct code_address code = {code_at(process, event->call.return_address - 1).mapping,
                                event->call.return_address};
    uint64_t words[] = {call_link(&process->links, event->call.inner)->hash,
                        code.mapping ? (uintptr_t)code.mapping->module : 0,
                        code.address - (code.mapping ? code.mapping->base : 0)};
    return call_links_define(&process->links, event->call.id,
                             (struct call_link){code, event->call.inner, hash_bytes(words, sizeof words)});
}

/* The block takes the place of whatever calls of mmap it overlaps. */
static void count_mapped(struct process *process, struct heap_block block, bool is_new)
{
    const struct range_map *calls = &process->mmap_calls;
    struct holdings *holdings = heap_holdings(process->heap);
    uint64_t end = block.address + block.size;
    for (const struct range *range = range_map_next(calls, block.address); range && range->start < end;
         range = range_map_next(calls, range->end)) {
        uint64_t overlap = MIN(range->end, end) - MAX(range->start, block.address);
        holdings_add(holdings, chain_of_range(range), -(int64_t)overlap,
                     -(int64_t)(overlap == range->end - range->start));
    }
    if (is_new)
        holdings_add(holdings, block.chain, (int64_t)block.size, 1);
}

static bool apply_block(struct process *process, const struct event *event)
{
    if (!process->heap && !(process->heap = heap_new()))
        return false;
    struct heap_block block = {event->block.address, event->block.size, event->block.chain,
                               event->block.skipped};
    process->skips_blocks |= block.skipped > 0;
    if (event->kind == EVENT_ALLOCATE)
        return heap_add(process->heap, block);
    if (event->kind == EVENT_FREE)
        return heap_remove(process->heap, block.address, &block) && note_release(process, block) &&
               (!process->late_tls.count ||
                range_map_set(&process->late_tls, block.address, block.size, NULL));
    struct heap_block mapped;
    if (event->kind == EVENT_MUNMAP_CALL && mapped_block(process, block.address, &mapped) &&
        !note_release(process, (struct heap_block){
                                   .address = block.address, .size = block.size, .chain = mapped.chain}))
        return false;
    const void *kept = event->kind == EVENT_MMAP_CALL ? chain_as_value(block.chain) : NULL;
    count_mapped(process, block, kept);
    /* The kernel reports no unmapping of its own. */
    return (kept || (range_map_set(&process->mappings, block.address, block.size, NULL) &&
                     range_map_set(&process->arenas, block.address, block.size, NULL))) &&
           heap_clear_range(process->heap, block.address, block.size) &&
           range_map_set(&process->mmap_calls, block.address, block.size, kept);
}

static bool name_arena(struct process *process, const struct event *event)
{
    struct named_arena arena = {journal_text(process->modules->journal, "%s", event->arena.name),
                                event->arena.address, event->arena.size};
    const void *kept = intern_bytes(pool_of(process), &arena, sizeof arena);
    return kept && range_map_set(&process->arenas, arena.address, arena.size, *arena.name ? kept : NULL);
}

static bool add_late_tls(struct process *process, const struct event *event)
{
    struct late_tls_block tls = {code_at(process, event->tls.module_address), (uint64_t)event->tls.offset,
                                 event->tid};
    struct heap_block block;
    if (!process->heap || !heap_find(process->heap, tls.address, &block))
        return true;
    const void *kept = intern_bytes(pool_of(process), &tls, sizeof tls);
    return kept && range_map_set(&process->late_tls, block.address, block.size, kept);
}

static void note_limit(const struct process *process, enum tracker_limit limit)
{
    static const char *const notes[TRACKER_LIMITS] = {
        [LIMIT_NEW_SITES] =
            "allocates from more places than the tracker can hold: the later ones have no site",
        [LIMIT_SYSTEM_CALLS] =
            "restricted its own system calls, and the tracker kept to that: later threads, "
            "children and heap blocks may have no names",
        [LIMIT_NEW_BLOCKS] =
            "restricted itself so that the tracker cannot read the clock: blocks allocated after "
            "that have no site",
        [LIMIT_SIGNAL_SAMPLES] = "restricted itself so that it cannot be sampled by signal from then on",
    };
    journal_note(process->modules->journal, "%s %s.", process->name, notes[limit]);
}

void process_take_report(struct process *process, const struct event *event)
{
    bool fits = true;
    switch (event->kind) {
    case EVENT_TRACKER_START:
        process->tracking = event->tracking;
        break;
    case EVENT_TRACKER_LIMIT:
        note_limit(process, event->limit);
        break;
    case EVENT_LATE_TLS_BLOCK:
        fits = add_late_tls(process, event);
        break;
    case EVENT_CALL:
        fits = define_link(process, event);
        break;
    case EVENT_ALLOCATE:
    case EVENT_FREE:
    case EVENT_MMAP_CALL:
    case EVENT_MUNMAP_CALL:
        fits = apply_block(process, event);
        break;
    case EVENT_ARENA:
        fits = name_arena(process, event);
        break;
    case EVENT_TLS_BLOCK:
        fits = process->tls_blocks.count >= TLS_BLOCKS_MAX ||
               vec_push(&process->tls_blocks,
                        (struct tls_block){code_at(process, event->tls.module_address), event->tls.offset});
        break;
    default:
        break;
    }
    journal_check(process->modules->journal, fits);
}

struct linked_address link_code(const struct process *process, struct code_address code)
{
    const struct mapping *mapping = code.mapping;
    if (!mapping || (mapping->kind != MAPPING_FILE && mapping->kind != MAPPING_SPECIAL))
        return (struct linked_address){0};
    struct module *module = mapping->module;
    module->in_use = true;
    if (!module->tried)
        modules_open_binary(process->modules, module, process->pid,
                            range_map_find(&process->mappings, code.address));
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

static void find_images(struct process *process)
{
    process->images_stale = false;
    range_map_free(&process->images);
    RANGE_EACH (range, &process->mappings) {
        const struct mapping *mapping = range->value;
        if (!mapping->executable || mapping->kind != MAPPING_FILE)
            continue;
        struct linked_address linked = link_code(process, (struct code_address){mapping, range->start});
        if (!linked.binary)
            continue;
        uint64_t low, high;
        binary_extent(linked.binary, &low, &high);
        const void *image = intern_bytes(pool_of(process), &(struct image){mapping->module, linked.bias},
                                         sizeof(struct image));
        journal_check(process->modules->journal,
                      image && range_map_set(&process->images, low + linked.bias, high - low, image));
    }
}

struct linked_address link_data(struct process *process, uint64_t address, const struct module **module)
{
    if (process->images_stale)
        find_images(process);
    const struct image *image = range_map_value(&process->images, address);
    const struct mapping *mapping = image ? range_map_value(&process->mappings, address) : NULL;
    /* Nothing reports that a library was unmapped, but another file in its place shows it. */
    if (!image || (mapping && mapping->kind == MAPPING_FILE && mapping->module->path != image->module->path &&
                   !starts_with(mapping->module->path, image->module->path)))
        return (struct linked_address){0};
    *module = image->module;
    return (struct linked_address){image->module->binary, address - image->bias, image->bias};
}

struct binary_traits process_traits(struct process *process)
{
    if (process->has_traits)
        return process->traits;
    process->has_traits = true;
    RANGE_EACH (range, &process->mappings) {
        struct code_address code = {range->value, range->start};
        struct binary *binary = code.mapping->executable ? link_code(process, code).binary : NULL;
        if (binary && binary_traits(binary).executable)
            return process->traits = binary_traits(binary);
    }
    return process->traits;
}

bool process_read(const struct process *process, uint64_t address, void *bytes, size_t size)
{
    return task_read_memory((pid_t)process->pid, address, bytes, size) == size;
}
