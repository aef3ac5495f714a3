#include "process/holdings.h"

struct holdings holdings_start(void)
{
    return (struct holdings){.chains = TABLE_OF(struct chain_holding, chain)};
}

bool holdings_copy(struct holdings *copy, const struct holdings *holdings)
{
    *copy = holdings_start();
    return table_copy(&copy->chains, &holdings->chains) &&
           vec_append(&copy->sites, holdings->sites.items, holdings->sites.count);
}

void holdings_free(struct holdings *holdings)
{
    table_free(&holdings->chains);
    vec_free(&holdings->sites);
}

static void raise_most(struct holding *held, uint64_t bytes, uint64_t blocks)
{
    if (bytes > held->most_bytes) {
        held->most_bytes = bytes;
        held->blocks_then = blocks;
    }
}

static void add_to(struct holding *held, int64_t bytes, int64_t blocks)
{
    held->bytes += (uint64_t)MAX(bytes, -(int64_t)held->bytes);
    held->blocks += (uint64_t)MAX(blocks, -(int64_t)held->blocks);
    raise_most(held, held->bytes, held->blocks);
}

void holdings_add(struct holdings *holdings, uint32_t chain, int64_t bytes, int64_t blocks)
{
    struct chain_holding *own = TABLE_GET(&holdings->chains, &chain);
    if (!own)
        return;
    add_to(&own->held, bytes, blocks);
    if (own->site)
        add_to(&holdings->sites.items[own->site - 1].held, bytes, blocks);
}

static void record_site(struct site_holding *site, struct journal *journal)
{
    site->recorded_bytes = site->held.most_bytes;
    journal_add(journal, ENTRY_ALLOCATED,
                &(struct allocated_entry){site->object, site->held.most_bytes, site->held.blocks_then});
}

void holdings_join(struct holdings *holdings, uint32_t chain, uint32_t object, struct journal *journal)
{
    struct chain_holding *own = TABLE_FIND(&holdings->chains, &chain);
    if (!own)
        return;
    if (!own->site) {
        size_t at = 0;
        while (at < holdings->sites.count && holdings->sites.items[at].object != object)
            at++;
        if (at == holdings->sites.count &&
            !journal_check(journal, vec_push(&holdings->sites, (struct site_holding){.object = object})))
            return;
        own->site = (uint32_t)at + 1;
        add_to(&holdings->sites.items[at].held, (int64_t)own->held.bytes, (int64_t)own->held.blocks);
        raise_most(&holdings->sites.items[at].held, own->held.most_bytes, own->held.blocks_then);
    }
    struct site_holding *site = &holdings->sites.items[own->site - 1];
    if (site->held.most_bytes > site->recorded_bytes + site->recorded_bytes / 4)
        record_site(site, journal);
}

void holdings_record(struct holdings *holdings, struct journal *journal)
{
    VEC_EACH (site, &holdings->sites)
        if (site->held.most_bytes > site->recorded_bytes)
            record_site(site, journal);
}
