#include "resolve/skipped_blocks.h"

#include "process/malloc_chunk.h"

enum {
    NEIGHBOURS = 16, /* on each side */
    NEIGHBOURS_TO_AGREE = 8,
    NEAR = 1 << 20,
    REUSED_WITHIN = 1 << 16,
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
    struct instruction_key key;
    size_t count;
    struct site_accesses sites[SITES_PER_INSTRUCTION];
};

/* How many more accesses to a site's skipped blocks its followed ones stand for than it has been given. */
struct site_credit {
    uint32_t object;
    int64_t accesses;
    struct place last;
};

struct recursion_row {
    uint64_t chain_hash;
    bool decides_site;
};

struct nearby_site {
    struct site site;
    uint32_t chain;
    uint64_t smallest, largest; /* of its blocks there */
};

/* The sites that skip blocks, among the followed blocks near an address. */
struct neighbourhood {
    struct nearby_site sites[2 * NEIGHBOURS + LATEST_BLOCKS + FREED_BLOCKS];
    size_t site_count, block_count;
    struct heap_block nearest[2]; /* the first two that were found */
    bool is_reused;               /* blocks come and go close by */
};

struct skipped_blocks skipped_blocks_start(struct sites *sites)
{
    return (struct skipped_blocks){sites, TABLE_OF(struct accessor_row, key),
                                   TABLE_OF(struct site_credit, object),
                                   TABLE_OF(struct recursion_row, chain_hash)};
}

void skipped_blocks_clear(struct skipped_blocks *skipped)
{
    table_free(&skipped->instructions);
    table_free(&skipped->credits);
    table_free(&skipped->recursions);
}

void skipped_blocks_learn(struct skipped_blocks *skipped, const struct accessor *accessor,
                          const struct heap_block *block, const struct place *place)
{
    if (!block->skipped || !accessor->ip.binary)
        return;
    struct instruction_key key = {accessor->ip.binary, accessor->ip.address};
    struct accessor_row *row = CACHE_ROW(&skipped->instructions, struct accessor_row, &key, NULL);
    uint32_t object = site_of(skipped->sites, accessor->thread->process, block->chain).object;
    struct site_credit *credit = table_get(&skipped->credits, &object, NULL);
    if (!journal_check(skipped->sites->journal, row && credit))
        return;
    /* The first one also pays for what comes before the second. */
    credit->accesses += accessor->probed ? 0 : block->skipped * (credit->last.object ? 1 : 2);
    credit->last = *place;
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
    return distance_between(first, second) < NEAR;
}

/* `site_count` if it is not there. */
static size_t index_of(const struct neighbourhood *around, uint32_t object)
{
    size_t i = 0;
    while (i < around->site_count && around->sites[i].site.object != object)
        i++;
    return i;
}

static bool is_unanimous(const struct neighbourhood *around)
{
    return around->block_count >= NEIGHBOURS_TO_AGREE && around->site_count == 1;
}

/* The inner part of a chain up to where a call repeats, or else all of it. */
static uint32_t before_recursion(const struct process *process, uint32_t chain)
{
    enum { DEPTH_MAX = 32 };
    uint32_t parts[DEPTH_MAX];
    uint64_t returns[DEPTH_MAX];
    size_t depth = 0;
    for (uint32_t part = chain; part && depth < DEPTH_MAX; part = call_link(&process->links, part)->inner) {
        returns[depth] = call_link(&process->links, part)->return_address.address;
        parts[depth++] = part;
    }
    for (size_t outer = depth; outer-- > 0;)
        for (size_t inner = outer + 1; inner < depth; inner++)
            if (returns[inner] == returns[outer])
                return parts[outer];
    return chain;
}

/* Each node of a tree that was built by recursion has a chain of its own, and describing them all would be
 * slow. So the inner part stands for the rest, if the first such chain had the same site. */
static struct site site_of_neighbour(struct skipped_blocks *skipped, const struct process *process,
                                     uint32_t chain)
{
    uint32_t inner = before_recursion(process, chain);
    bool added = false;
    struct recursion_row *row =
        inner != chain ? table_get(&skipped->recursions, &call_link(&process->links, inner)->hash, &added)
                       : NULL;
    if (row && added)
        row->decides_site =
            site_of(skipped->sites, process, inner).object == site_of(skipped->sites, process, chain).object;
    return site_of(skipped->sites, process, row && row->decides_site ? inner : chain);
}

static void add_site(struct neighbourhood *around, struct site site, const struct heap_block *block)
{
    struct nearby_site *nearby = &around->sites[index_of(around, site.object)];
    if (nearby == &around->sites[around->site_count])
        around->sites[around->site_count++] = (struct nearby_site){site, block->chain, UINT64_MAX, 0};
    nearby->smallest = MIN(nearby->smallest, block->size);
    nearby->largest = MAX(nearby->largest, block->size);
}

static void look_around(struct skipped_blocks *skipped, const struct process *process, uint64_t address,
                        struct neighbourhood *around)
{
    struct heap_block blocks[2 * NEIGHBOURS + LATEST_BLOCKS];
    size_t count = heap_neighbours(process->heap, address, false, blocks, NEIGHBOURS);
    count += heap_neighbours(process->heap, address, true, blocks + count, NEIGHBOURS);
    memcpy(blocks + count, heap_latest_skipping(process->heap), LATEST_BLOCKS * sizeof *blocks);
    around->site_count = around->block_count = 0;
    around->is_reused = false;
    /* Blocks that are soon freed leave few neighbours, and then the latest ones count too. */
    for (size_t i = 0; i < count + LATEST_BLOCKS && (i != count || around->block_count < NEIGHBOURS_TO_AGREE);
         i++) {
        if (!blocks[i].skipped || !is_near(blocks[i].address, address))
            continue;
        if (around->block_count < COUNT_OF(around->nearest))
            around->nearest[around->block_count] = blocks[i];
        around->block_count++;
        add_site(around, site_of_neighbour(skipped, process, blocks[i].chain), &blocks[i]);
    }
    /* A gap among blocks that stay can serve other sites over and over. */
    ARRAY_EACH (freed, heap_latest_freed(process->heap), FREED_BLOCKS) {
        if (freed->skipped && distance_between(freed->address, address) < REUSED_WITHIN) {
            around->is_reused = true;
            add_site(around, site_of_neighbour(skipped, process, freed->chain), freed);
        }
    }
}

/* The heap is read some milliseconds after the sample, and might have been divided anew by then. */
static bool neighbours_are_in_place(const struct process *process, const struct neighbourhood *around)
{
    for (size_t i = 0; i < COUNT_OF(around->nearest); i++) {
        struct malloc_chunk chunk;
        if (!chunk_around(process, around->nearest[i].address, &chunk) ||
            chunk.start != around->nearest[i].address ||
            chunk.usable_size != chunk_size_for(around->nearest[i].size))
            return false;
    }
    return true;
}

/* Leaves only the sites whose blocks are of the size of the one at the address. If that is a single one,
 * gives the block. */
static bool narrow_by_size(const struct process *process, uint64_t address, struct neighbourhood *around,
                           struct heap_block *block)
{
    struct malloc_chunk chunk;
    /* Where blocks come and go, the one that is read may have replaced the one that was sampled. */
    if (around->block_count < NEIGHBOURS_TO_AGREE || (around->is_reused && around->site_count > 1) ||
        !chunk_around(process, address, &chunk) || !neighbours_are_in_place(process, around))
        return false;
    size_t kept = 0;
    for (const struct nearby_site *each = around->sites; each < around->sites + around->site_count; each++)
        if (chunk_size_for(each->smallest) <= chunk.usable_size &&
            chunk.usable_size <= chunk_size_for(each->largest))
            around->sites[kept++] = *each;
    around->site_count = kept ?: around->site_count;
    if (kept != 1)
        return false;
    uint64_t size = MIN(around->sites->largest, chunk.usable_size);
    *block = (struct heap_block){chunk.start, MAX(size, address - chunk.start + 1), around->sites->chain, 0};
    return true;
}

/* A site whose blocks are soon freed may have none here just now. It counts if it was last used nearby,
 * unless all the neighbours are of one other site. */
static bool may_be_here(const struct neighbourhood *around, uint32_t object, const struct place *last,
                        const struct place *place)
{
    return index_of(around, object) < around->site_count ||
           (!is_unanimous(around) && last->space == place->space && is_near(last->address, place->address));
}

/* These give the site's object, or 0. This one gives an instruction's accesses in turn to the sites that it
 * was seen to use, in proportion to their weights. */
static uint32_t by_instruction(struct accessor_row *row, const struct neighbourhood *around,
                               struct place *place)
{
    struct site_accesses *chosen = NULL;
    double total = 0;
    size_t candidates = 0;
    for (struct site_accesses *site = row->sites; site < row->sites + row->count; site++) {
        if (!may_be_here(around, site->site_object, &site->last, place))
            continue;
        candidates++;
        total += site->weight;
        site->due += site->weight;
        chosen = !chosen || site->due > chosen->due ? site : chosen;
    }
    if (!chosen)
        return 0;
    chosen->due -= total;
    place->object = chosen->last.object;
    place->estimate = candidates > 1 ? ESTIMATE_DEALT : ESTIMATE_INFERRED;
    if (!chosen->offset_varies && (!place->variable || place->variable == chosen->last.variable)) {
        place->variable = chosen->last.variable;
        place->offset = chosen->last.offset;
        place->extent = chosen->last.extent;
    }
    return chosen->site_object;
}

static uint32_t by_neighbours(const struct neighbourhood *around, const struct type *type,
                              bool used_other_sites, struct place *place)
{
    uint32_t object = 0;
    size_t matches = 0;
    for (size_t i = 0; around->block_count >= NEIGHBOURS_TO_AGREE && i < around->site_count; i++) {
        const struct type *own = around->sites[i].site.type;
        bool same_type = own && type && own->size == type->size && strcmp(own->name, type->name) == 0;
        if (same_type || (is_unanimous(around) && !used_other_sites)) {
            object = around->sites[i].site.object;
            matches++;
        }
    }
    if (matches != 1)
        return 0;
    place->estimate = ESTIMATE_INFERRED;
    return place->object = object;
}

/* For the many instructions that are sampled too rarely to be seen in a followed block. */
static uint32_t by_credit(struct table *credits, const struct neighbourhood *around, struct place *place)
{
    const struct site_credit *chosen = NULL;
    TABLE_EACH (struct site_credit, credit, credits)
        if (credit->accesses > (chosen ? chosen->accesses : 0) &&
            may_be_here(around, credit->object, &credit->last, place))
            chosen = credit;
    if (!chosen)
        return 0;
    place->object = chosen->last.object;
    place->estimate = ESTIMATE_DEALT;
    return chosen->object;
}

bool skipped_blocks_estimate(struct skipped_blocks *skipped, const struct accessor *accessor,
                             const struct type *type, struct place *place, struct heap_block *block)
{
    const struct process *process = accessor->thread->process;
    if (!process->heap)
        return false;
    struct neighbourhood around;
    look_around(skipped, process, place->address, &around);
    struct accessor_row *row = table_find(
        &skipped->instructions, &(struct instruction_key){accessor->ip.binary, accessor->ip.address});
    bool sized = narrow_by_size(process, place->address, &around, block);
    uint32_t object = row && !sized ? by_instruction(row, &around, place) : 0;
    object = object ?: by_neighbours(&around, type, row && !sized, place);
    /* A known type is worth more than a guess at the site. */
    if (!object && !type && !accessor->probed)
        object = by_credit(&skipped->credits, &around, place);
    struct site_credit *credit =
        object && !accessor->probed ? table_get(&skipped->credits, &object, NULL) : NULL;
    if (credit)
        credit->accesses--;
    return object;
}
