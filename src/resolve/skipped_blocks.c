#include "resolve/skipped_blocks.h"

enum {
    NEIGHBOURS = 16, /* on each side */
    NEIGHBOURS_TO_AGREE = 8,
    NEAR = 1 << 20,
    SITES_PER_INSTRUCTION = 8,
};

/* An instruction's accesses to one site's followed blocks. */
struct site_accesses {
    uint32_t site_object;
    struct place last;
    bool offset_varies;
    double weight; /* the accesses to skipped blocks that they stand for */
    double due;    /* its turn comes when this is the highest */
};

struct accessor_row {
    struct accessor_key {
        const struct binary *binary;
        uint64_t address;
    } key;
    size_t count;
    struct site_accesses sites[SITES_PER_INSTRUCTION];
};

/* The sites that skip blocks, among the followed blocks near an address. */
struct neighbourhood {
    struct site sites[2 * NEIGHBOURS];
    size_t site_count, block_count;
};

struct skipped_blocks skipped_blocks_start(struct sites *sites)
{
    return (struct skipped_blocks){sites, TABLE_OF(struct accessor_row, key)};
}

void skipped_blocks_clear(struct skipped_blocks *skipped)
{
    table_free(&skipped->instructions);
}

void skipped_blocks_learn(struct skipped_blocks *skipped, const struct accessor *accessor,
                          const struct heap_block *block, const struct place *place)
{
    if (!block->skipped || !accessor->ip.binary)
        return;
    struct accessor_row *row = table_get(
        &skipped->instructions, &(struct accessor_key){accessor->ip.binary, accessor->ip.address}, NULL);
    if (!journal_check(skipped->sites->journal, row))
        return;
    uint32_t object = site_of(skipped->sites, accessor->thread->process, block->chain).object;
    struct site_accesses *seen = row->sites, *lightest = seen;
    for (; seen < row->sites + row->count && seen->site_object != object; seen++)
        lightest = seen->weight < lightest->weight ? seen : lightest;
    if (seen == row->sites + row->count) {
        seen = row->count < SITES_PER_INSTRUCTION ? &row->sites[row->count++] : lightest;
        *seen = (struct site_accesses){.site_object = object, .last = *place};
    }
    seen->offset_varies |= seen->last.offset != place->offset;
    seen->last = *place;
    seen->weight += block->skipped;
}

static bool is_near(uint64_t first, uint64_t second)
{
    return MAX(first, second) - MIN(first, second) < NEAR;
}

static bool has_site(const struct neighbourhood *around, uint32_t object)
{
    for (size_t i = 0; i < around->site_count; i++)
        if (around->sites[i].object == object)
            return true;
    return false;
}

static void look_around(struct sites *sites, const struct process *process, uint64_t address,
                        struct neighbourhood *around)
{
    struct heap_block blocks[2 * NEIGHBOURS];
    size_t count = heap_neighbours(process->heap, address, false, blocks, NEIGHBOURS);
    count += heap_neighbours(process->heap, address, true, blocks + count, NEIGHBOURS);
    around->site_count = around->block_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!blocks[i].skipped || !is_near(blocks[i].address, address))
            continue;
        struct site site = site_of(sites, process, blocks[i].chain);
        around->block_count++;
        if (!has_site(around, site.object))
            around->sites[around->site_count++] = site;
    }
}

/* Deals the instruction's accesses in turn to the sites that have blocks here, in proportion to their
 * weights. A site whose blocks are soon freed may have none just now, and counts if it was seen nearby. */
static bool deal(struct accessor_row *row, const struct neighbourhood *around, bool crowded,
                 struct place *place)
{
    struct site_accesses *chosen = NULL;
    double total = 0;
    size_t candidates = 0;
    for (struct site_accesses *site = row->sites; site < row->sites + row->count; site++) {
        bool was_near = site->last.space == place->space && is_near(site->last.address, place->address);
        if (!has_site(around, site->site_object) && (crowded || !was_near))
            continue;
        candidates++;
        total += site->weight;
        site->due += site->weight;
        chosen = !chosen || site->due > chosen->due ? site : chosen;
    }
    if (!chosen)
        return false;
    chosen->due -= total;
    place->object = chosen->last.object;
    place->estimate = candidates > 1 ? ESTIMATE_DEALT : ESTIMATE_INFERRED;
    if (!chosen->offset_varies && (!place->variable || place->variable == chosen->last.variable)) {
        place->variable = chosen->last.variable;
        place->offset = chosen->last.offset;
        place->extent = chosen->last.extent;
    }
    return true;
}

static uint32_t only_site_of_type(const struct neighbourhood *around, const struct type *type)
{
    uint32_t object = 0;
    for (size_t i = 0; type && i < around->site_count; i++) {
        const struct type *own = around->sites[i].type;
        if (!own || own->size != type->size || strcmp(own->name, type->name) != 0)
            continue;
        if (object)
            return 0;
        object = around->sites[i].object;
    }
    return object;
}

bool skipped_blocks_estimate(struct skipped_blocks *skipped, const struct accessor *accessor,
                             const struct type *type, struct place *place)
{
    const struct process *process = accessor->thread->process;
    if (!process->heap)
        return false;
    struct neighbourhood around;
    look_around(skipped->sites, process, place->address, &around);
    bool enough = around.block_count >= NEIGHBOURS_TO_AGREE, unanimous = enough && around.site_count == 1;
    struct accessor_row *row =
        table_find(&skipped->instructions, &(struct accessor_key){accessor->ip.binary, accessor->ip.address});
    if (row && deal(row, &around, unanimous, place))
        return true;
    /* An instruction that has only been seen in other sites' blocks speaks against the neighbours. */
    place->object = unanimous && !row ? around.sites[0].object
                    : enough          ? only_site_of_type(&around, type)
                                      : 0;
    place->estimate = place->object ? ESTIMATE_INFERRED : ESTIMATE_NONE;
    return place->object;
}
