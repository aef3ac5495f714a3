#include "resolve/pools.h"

enum {
    POOL_SIZE_MIN = 1024,
    ELEMENTS_MIN = 4, /* that would fit in a block */
    PARTS_MAX = 48,
    ACCESSES_FOR_ARRAY = 4,
};

struct pool_part {
    const char *name;        /* interned */
    const struct type *type; /* NULL after its binary was closed */
    uint32_t object;
    /* The first and last elements that were seen in one block. */
    uint64_t block, low, high;
    uint32_t accesses;
    bool irregular;       /* not all were a whole number of elements apart */
    const char *variable; /* the pointer to its one array, interned */
    uint64_t array_start;
    bool several_arrays;
};

struct pool {
    uint32_t key; /* the site's object */
    bool split;
    uint32_t rest; /* the object for accesses of no known type */
    VEC(struct pool_part) parts;
};

void pools_free(struct pools *pools)
{
    TABLE_EACH (struct pool, pool, &pools->by_object)
        vec_free(&pool->parts);
    table_free(&pools->by_object);
}

void pools_forget_types(struct pools *pools)
{
    TABLE_EACH (struct pool, pool, &pools->by_object)
        VEC_EACH (part, &pool->parts)
            part->type = NULL;
}

static uint32_t part_object(struct pools *pools, const struct site *site, const char *holds)
{
    struct object_entry object = site->entry;
    object.holds = holds;
    object.pool = true;
    object.whole = site->object;
    return object_id(pools->dictionary, object, hash_mix((uintptr_t)holds, site->object));
}

static struct pool_part *part_for(struct pools *pools, struct pool *pool, const struct site *site,
                                  const struct type *type)
{
    VEC_EACH (part, &pool->parts)
        if (part->type == type)
            return part;
    VEC_EACH (part, &pool->parts) {
        if (strcmp(part->name, type->name) == 0) {
            part->type = type;
            return part;
        }
    }
    if (pool->parts.count == PARTS_MAX)
        return NULL;
    struct pool_part part = {.name = kept_text(pools->dictionary->journal, type->name), .type = type};
    part.object = pool->split ? part_object(pools, site, part.name) : site->object;
    return journal_check(pools->dictionary->journal, vec_push(&pool->parts, part))
               ? &pool->parts.items[pool->parts.count - 1]
               : NULL;
}

static void widen(struct pools *pools, struct pool_part *part, uint64_t block, struct element element)
{
    if (element.shifted)
        return;
    uint64_t low = element.array_start ?: element.start;
    if (element.array_name && element.start != element.array_start && !part->variable &&
        !part->several_arrays) {
        part->variable = kept_text(pools->dictionary->journal, element.array_name);
        part->array_start = element.array_start;
    }
    part->several_arrays |= part->variable && (element.array_start ? element.array_start != part->array_start
                                                                   : low < part->array_start);
    part->variable = part->several_arrays ? NULL : part->variable;
    if (part->block != block) {
        part->block = block;
        part->low = part->high = low;
        part->accesses = 0;
    }
    part->irregular |= distance_between(low, part->low) % element.type->size != 0;
    part->low = MIN(part->low, low);
    part->high = MAX(part->high, element.start);
    part->accesses += part->accesses < ACCESSES_FOR_ARRAY;
}

/* The one part whose elements lie around `address`, if they form an array. */
static struct pool_part *array_around(struct pool *pool, uint64_t block, uint64_t address)
{
    struct pool_part *found = NULL;
    VEC_EACH (part, &pool->parts) {
        if (!part->type || part->block != block || address < part->low ||
            address >= part->high + part->type->size)
            continue;
        if (found)
            return NULL;
        found = part;
    }
    return found && !found->irregular && found->accesses >= ACCESSES_FOR_ARRAY ? found : NULL;
}

/* Whether an element shows that a site with one type so far has another. */
static bool is_second_type(struct pools *pools, struct pool_part *first, const struct type *declared,
                           const struct heap_block *block, struct element element)
{
    if (strcmp(first->name, element.type->name) == 0)
        return false;
    if (first->type && first->type->member_count && type_contains(element.type, first->type)) {
        *first = (struct pool_part){.name = kept_text(pools->dictionary->journal, element.type->name),
                                    .type = element.type,
                                    .object = first->object};
        return false;
    }
    if (declared && declared == first->type)
        return (element.type->member_count || !element.doubtful) &&
               !element_fits(element, declared, block->address);
    return first->type && !element.doubtful && !type_contains(first->type, element.type);
}

static uint32_t place_in_parts(struct pools *pools, struct pool *pool, const struct site *site,
                               uint64_t block, uint64_t address, struct element *element)
{
    struct pool_part *part = !element->type || element->doubtful ? array_around(pool, block, address) : NULL;
    if (part && (!element->type || element_fits(*element, part->type, part->low))) {
        *element =
            (struct element){.type = part->type, .start = address - (address - part->low) % part->type->size};
        return part->object;
    }
    part = element->type ? part_for(pools, pool, site, element->type) : NULL;
    if (part) {
        widen(pools, part, block, *element);
        return part->object;
    }
    pool->rest = pool->rest ?: site->entry.pool ? site->object : part_object(pools, site, NULL);
    return pool->rest;
}

uint32_t pool_part(struct pools *pools, const struct site *site, const struct heap_block *block,
                   const struct type *declared, uint64_t address, struct element *element)
{
    /* What lies at the start of a block may be its header. */
    bool counts = element->type && block->size >= POOL_SIZE_MIN &&
                  block->size / ELEMENTS_MIN >= element->type->size && !element->shifted &&
                  (element->start != block->address || element->array_start);
    struct pool *pool = counts || site->entry.pool
                            ? LASTING_ROW(&pools->by_object, struct pool, &site->object, NULL)
                            : TABLE_FIND(&pools->by_object, &site->object);
    if (!pool)
        return 0;
    pool->split |= site->entry.pool;
    if (!pool->split && counts) {
        struct pool_part *first =
            pool->parts.count ? pool->parts.items : part_for(pools, pool, site, declared ?: element->type);
        pool->split = first && is_second_type(pools, first, declared, block, *element);
        if (first && strcmp(first->name, element->type->name) == 0) {
            first->type = first->type ?: element->type;
            widen(pools, first, block->address, *element);
        }
    }
    return pool->split ? place_in_parts(pools, pool, site, block->address, address, element) : 0;
}

bool is_pool(const struct pools *pools, const struct site *site)
{
    const struct pool *pool = TABLE_FIND(&pools->by_object, &site->object);
    return site->entry.pool || (pool && pool->split);
}

const char *pool_part_variable(const struct pools *pools, const struct site *site, uint32_t object)
{
    const struct pool *pool = TABLE_FIND(&pools->by_object, &site->object);
    for (size_t i = 0; pool && i < pool->parts.count; i++)
        if (pool->parts.items[i].object == object)
            return pool->parts.items[i].variable;
    return NULL;
}
