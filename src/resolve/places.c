#include "resolve/places.h"

#include "process/diagnosis.h"
#include "resolve/place_types.h"

#include <inttypes.h>

enum {
    RED_ZONE = 128,
    THREAD_CONTROL_SIZE = 2304, /* glibc's own data, from the thread pointer up */
    /* Without the tracker, an address this near the stack pointer, or above it in a mapping that ends this
     * soon, is taken for the stack. */
    NEAR_STACK_POINTER = 1024,
    STACK_IN_USE_MAX = 1 << 20,
};

/* Only programs that the user chose have their memory searched for pointers. */
static bool may_survey(const struct processes *processes)
{
    return processes->options.live && !processes->options.whole_machine;
}

void places_start(struct places *places, struct processes *processes, struct codes *codes,
                  enum architecture architecture)
{
    *places = (struct places){.journal = processes->journal,
                              .processes = processes,
                              .architecture = architecture,
                              .dictionary = {.journal = processes->journal},
                              .sites = {processes->journal, codes, &places->dictionary, &places->finder,
                                        .origins = {.journal = processes->journal}},
                              .holders = site_holders_start(&places->sites, may_survey(processes)),
                              .found = {.dictionary = &places->dictionary, .finder = &places->finder},
                              .skipped = skipped_blocks_start(&places->sites),

                              .pools = {.dictionary = &places->dictionary}};
}

void places_forget_binaries(struct places *places)
{
    dictionary_forget_types(&places->dictionary);
    sites_clear(&places->sites);
    found_blocks_clear(&places->found);
    holder_finder_clear(&places->finder);
    skipped_blocks_clear(&places->skipped);
    elements_clear(&places->elements);
    pools_forget_types(&places->pools);
    table_free(&places->pointer_searches);
    places->locals = (struct locals){0};
}

void places_free(struct places *places)
{
    places_forget_binaries(places);
    site_holders_free(&places->holders);
    pools_free(&places->pools);
    dictionary_free(&places->dictionary);
}

uint32_t thread_object(struct places *places, enum stallmap_object_kind kind, const char *name,
                       struct thread *owner)
{
    struct object_entry object = {
        .kind = kind, .named = true, .name = kept_text(places->journal, name), .thread = thread_id(owner)};
    return object_id(&places->dictionary, object, 0);
}

static bool place_thread_variable(struct places *places, struct thread *owner, struct binary *binary,
                                  uint64_t block, struct place *place)
{
    struct variable variable;
    if (!binary || !binary_thread_local(binary, place->address - block, &variable))
        return false;
    place->object = thread_object(places, STALLMAP_OBJECT_TLS, variable.name, owner);
    place->variable = variable_id(&places->dictionary, NULL, variable.type);
    place_within(place, block + variable.start, variable.size);
    return true;
}

static bool place_thread_local(struct places *places, struct thread *owner, struct place *place)
{
    if (!owner || !owner->pointer)
        return false;
    /* Blocks lie side by side, so only the nearest one below the address can hold it. */
    const struct tls_block *nearest = NULL;
    int64_t offset = (int64_t)(place->address - owner->pointer);
    VEC_EACH (block, &owner->process->tls_blocks)
        if (block->offset <= offset && (!nearest || block->offset > nearest->offset))
            nearest = block;
    bool control_above = places->architecture == ARCHITECTURE_X86_64;
    if (control_above && offset >= THREAD_CONTROL_SIZE)
        return false;
    bool in_control = control_above && offset >= 0;
    if (!in_control && nearest && nearest->module.mapping) {
        struct binary *binary = nearest->module.mapping->module->binary;
        const struct module *module;
        binary = binary ? binary : link_data(owner->process, nearest->module.address, &module).binary;
        if (place_thread_variable(places, owner, binary, owner->pointer + (uint64_t)nearest->offset, place))
            return true;
    }
    if (!in_control && !(control_above && nearest))
        return false;
    place->object = thread_object(places, STALLMAP_OBJECT_TLS, NULL, owner);
    return true;
}

static void place_on_stack(struct places *places, const struct accessor *accessor, struct thread *owner,
                           struct place *place)
{
    place->object = thread_object(places, STALLMAP_OBJECT_STACK, NULL, owner);
    struct variable local;
    if (find_local(&places->locals, accessor, owner, place->address, &local)) {
        place->variable = variable_id(&places->dictionary, local.name, local.type);
        place_within(place, local.start, local.size);
    }
}

/* A part of a pool goes by its own array. Failing that, a block that was allocated with a type and is read as
 * others keeps its variable, but an allocator's pointer to its latest chunk says nothing. */
static struct holder holder_of_place(struct places *places, const struct accessor *accessor,
                                     const struct site *site, const struct heap_block *block,
                                     const struct place *place)
{
    if (is_pool(&places->pools, site)) {
        const char *variable = pool_part_variable(&places->pools, site, place->object);
        if (variable || site->entry.pool || !site->type)
            return (struct holder){.expression = variable};
    }
    return site_holder(&places->holders, accessor, block, site->object);
}

static bool place_in_block(struct places *places, const struct accessor *accessor,
                           const struct heap_block *block, struct place *place)
{
    struct site site = site_of(&places->sites, accessor->thread->process, block->chain);
    if (!site.object)
        return false;
    place->object = site.object;
    place_within(place, block->address, block->size);
    const struct type *type = type_in_block(places, accessor, &site, block, place);
    if (accessor->thread->process->heap)
        holdings_join(heap_holdings(accessor->thread->process->heap), block->chain, site.object,
                      places->journal);
    set_holder(&places->dictionary, place->object, holder_of_place(places, accessor, &site, block, place));
    place->variable = variable_id(&places->dictionary, NULL, type);
    skipped_blocks_learn(&places->skipped, accessor, block, place);
    return true;
}

static bool place_in_image(struct places *places, const struct accessor *accessor, struct place *place)
{
    struct process *process = accessor->thread->process;
    const struct module *module;
    struct linked_address linked = link_data(process, place->address, &module);
    struct variable global;
    if (!linked.binary || !binary_global(linked.binary, linked.address, &global))
        return false;
    const char *name = global.name ? kept_text(places->journal, global.name)
                                   : journal_text(places->journal, "%s+0x%" PRIx64 " (%s)", module->name,
                                                  global.start, global.section);
    struct object_entry object = {
        .kind = STALLMAP_OBJECT_GLOBAL, .named = true, .name = name, .module = module->name};
    place->object = object_id(&places->dictionary, object, global.start);
    note_global_origin(&places->sites.origins, place->object, module, global.start);
    struct heap_block block = {.address = global.start + linked.bias, .size = global.size};
    place_within(place, block.address, block.size);
    /* An array of bytes may be a pool. */
    const struct type *carved =
        global.type && global.type->element && global.type->element->size == 1
            ? type_in_block(places, accessor, &(struct site){.object = place->object, .entry = object},
                            &block, place)
            : NULL;
    place->variable = variable_id(&places->dictionary, NULL, carved ?: global.type);
    return true;
}

static bool near_own_stack(const struct places *places, const struct accessor *accessor,
                           const struct range *range, uint64_t address)
{
    if (!accessor->state)
        return false;
    uint64_t lowest = accessor->state->registers[stack_register(places->architecture)] - RED_ZONE;
    bool top_is_near = range && range->start <= lowest && range->end - lowest < STACK_IN_USE_MAX;
    return address >= lowest &&
           (address - lowest < NEAR_STACK_POINTER || (top_is_near && !accessor->thread->stack_size));
}

static const char *mapping_name(struct places *places, const struct mapping *mapping)
{
    const char *path = mapping->module->path;
    if (starts_with(path, "/memfd:"))
        return kept_text(places->journal, path + 1);
    if (starts_with(path, "/SYSV") && mapping->shared)
        return journal_text(places->journal, "[System V segment %" PRIu64 "]",
                            mapping->module->identity.inode);
    if (starts_with(path, "[anon")) /* the program named it with prctl */
        return path;
    if (mapping->kind == MAPPING_SHARED_ANONYMOUS)
        return "[shared memory]";
    return mapping->kind == MAPPING_ANONYMOUS ? "[anonymous]" : path;
}

/* Memory that nobody has named goes by the type of its data, which may be NULL. */
static struct object_entry mapping_object(struct places *places, const struct process *process,
                                          const struct mapping *mapping, uint64_t address,
                                          const struct type *type)
{
    struct object_entry object = {
        .kind = STALLMAP_OBJECT_MAPPING,
        .name = mapping_name(places, mapping),
        .named = mapping->kind == MAPPING_FILE || starts_with(mapping->module->path, "[anon"),
    };
    bool is_bare = !object.named && !mapping->shared;
    if (type && is_bare) {
        object.name = journal_text(places->journal, "%s in %s", type->name, object.name);
        object.kind = STALLMAP_OBJECT_HEAP;
    } else if (mapping->kind == MAPPING_ANONYMOUS) {
        object.name = range_map_value(&process->large_mappings, address) ?: object.name;
    }
    if (places->processes->options.whole_machine && is_bare && *process->name)
        object.name = journal_text(places->journal, "%s of \"%s\"", object.name, process->name);
    return object;
}

static void place_in_mapping(struct places *places, const struct accessor *accessor,
                             const struct mapping *mapping, struct place *place)
{
    const struct process *process = accessor->thread->process;
    if (!mapping) {
        const char *name = place->address >> 63 ? "[kernel]" : "[unmapped]";
        place->object = object_id(&places->dictionary,
                                  (struct object_entry){.kind = STALLMAP_OBJECT_UNKNOWN, .name = name}, 0);
        return;
    }
    if (mapping->base)
        place->offset = place->address - mapping->base;
    struct module *module = mapping->module;
    module->touches++;
    bool is_plain = !accessor->state && !places->processes->options.live;
    if (is_plain && module->plain_mapping == mapping) {
        place->object = module->plain_object;
        return;
    }
    struct found_block found = {0};
    if (may_survey(places->processes) && !process->heap && is_private_heap(mapping) &&
        find_block(&places->found, accessor, place->address, &found))
        place_within(place, found.address, found.size);
    const struct type *type = found.size ? found.element : type_outside_blocks(places, accessor, place);
    place->variable = variable_id(&places->dictionary, NULL, type);
    /* A variable's name says more than that it holds numbers. */
    struct object_entry object = mapping_object(places, process, mapping, place->address,
                                                type && (type->member_count || !found.size) ? type : NULL);
    place->object = found.size ? found_object(&places->found, &found, object)
                               : object_id(&places->dictionary, object, mapping->shared ? module->space : 0);
    module->plain_mapping = is_plain ? mapping : NULL;
    module->plain_object = place->object;
}

static bool place_in_arena(struct places *places, const struct accessor *accessor, struct place *place)
{
    const struct named_arena *arena = range_map_value(&accessor->thread->process->arenas, place->address);
    if (!arena)
        return false;
    place->object =
        object_id(&places->dictionary,
                  (struct object_entry){.kind = STALLMAP_OBJECT_HEAP, .named = true, .name = arena->name}, 0);
    place_within(place, arena->address, arena->size);
    place->variable = variable_id(&places->dictionary, NULL, type_by_pointers(places, accessor, NULL, place));
    return true;
}

static bool place_by_owner(struct places *places, const struct accessor *accessor, struct place *place)
{
    struct process *process = accessor->thread->process;
    uint32_t tid = stack_owner(process, place->address);
    struct thread *owner = tid ? thread_find(places->processes, tid) : NULL;
    /* A thread's own data lies at the top of its stack, but the first thread's lies apart. */
    if (place_thread_local(places, owner ? owner : accessor->thread, place))
        return true;
    if (owner)
        place_on_stack(places, accessor, owner, place);
    return owner;
}

static bool place_in_late_tls(struct places *places, struct process *process, struct place *place)
{
    const struct late_tls_block *block = range_map_value(&process->late_tls, place->address);
    struct thread *owner = block ? thread_find(places->processes, (uint32_t)block->tid) : NULL;
    if (owner && !place_thread_variable(places, owner, link_code(process, block->module).binary,
                                        block->address, place))
        place->object = thread_object(places, STALLMAP_OBJECT_TLS, NULL, owner);
    return owner;
}

static bool place_in_heap(struct places *places, const struct accessor *accessor, bool in_file,
                          struct place *place)
{
    struct process *process = accessor->thread->process;
    struct heap_block block;
    if (process->heap && heap_find(process->heap, place->address, &block))
        return place_in_late_tls(places, process, place) || place_in_block(places, accessor, &block, place);
    /* Go maps its whole heap from one place, which says nothing about the data. */
    return !in_file && mapped_block(process, place->address, &block) && !process_traits(process).go &&
           place_in_block(places, accessor, &block, place);
}

/* In a tracked process, memory outside all followed blocks is free, or skipped, or from some other source. */
static bool place_between_blocks(struct places *places, const struct accessor *accessor,
                                 const struct mapping *mapping, struct place *place)
{
    struct process *process = accessor->thread->process;
    if (process->tracking != TRACKING_HEAP || !is_private_heap(mapping))
        return false;
    if (accessor->activity == ACTIVITY_ALLOCATOR) {
        struct object_entry object = {
            .kind = STALLMAP_OBJECT_MAPPING, .named = true, .name = "[allocator's own data]"};
        place->object = object_id(&places->dictionary, object, 0);
        return true;
    }
    if (process->skips_blocks) {
        struct place estimated = *place;
        const struct type *type = type_by_pointers(places, accessor, NULL, &estimated);
        estimated.variable = variable_id(&places->dictionary, NULL, type);
        struct heap_block block = {0};
        if (skipped_blocks_estimate(&places->skipped, accessor, type, &estimated, &block)) {
            *place = estimated;
            return !block.size || place_in_block(places, accessor, &block, place);
        }
    }
    if (accessor->activity == ACTIVITY_PROGRAM && !accessor->probed)
        diagnose_data_without_site(process);
    return false;
}

void begin_place(const struct processes *processes, struct process *process, uint64_t address,
                 struct place *place)
{
    process_cover(process, address, processes->misses_mappings);
    const struct mapping *mapping = range_map_value(&process->mappings, address);
    bool shared = mapping && mapping->shared;
    *place = (struct place){.address = address,
                            .space = shared ? mapping->module->space : process->space,
                            .space_base = shared ? mapping->base : 0};
}

void name_place(struct places *places, const struct accessor *accessor, struct place *place)
{
    struct process *process = accessor->thread->process;
    const struct range *range = range_map_find(&process->mappings, place->address);
    const struct mapping *mapping = range ? range->value : NULL;
    if (place_in_arena(places, accessor, place) || place_by_owner(places, accessor, place) ||
        place_in_image(places, accessor, place) ||
        place_in_heap(places, accessor, mapping && mapping->kind == MAPPING_FILE, place))
        return;
    struct thread *first = thread_find(places->processes, process->pid);
    if (place_thread_local(places, first, place))
        return;
    if (mapping && mapping->kind == MAPPING_STACK)
        place_on_stack(places, accessor, first ? first : accessor->thread, place);
    else if (near_own_stack(places, accessor, range, place->address))
        place_on_stack(places, accessor, accessor->thread, place);
    else if (!place_between_blocks(places, accessor, mapping, place))
        place_in_mapping(places, accessor, mapping, place);
}

void name_released(struct places *places, const struct process *process, uint64_t size, uint64_t seed,
                   struct place *place)
{
    const struct range_map *released = &process->released;
    uint64_t start = place->address, end = start + size, seen = 0;
    const struct range *chosen = NULL;
    for (const struct range *range = range_map_next(released, start); range && range->start < end;
         range = range_map_next(released, range->end)) {
        uint64_t overlap = MIN(range->end, end) - MAX(range->start, start);
        seen += overlap;
        if ((seed = hash_mix(seed, range->start)) % seen < overlap)
            chosen = range;
    }
    if (chosen)
        place->object = site_of(&places->sites, process, chain_of_range(chosen)).object;
}
