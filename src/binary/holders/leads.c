#include "binary/holders/leads.h"

enum { HEADER_MAX = 128 };

bool routes_equal(const struct route *a, const struct route *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (a->hops[i].offset != b->hops[i].offset || a->hops[i].indexed != b->hops[i].indexed)
            return false;
    return a->count == b->count;
}

bool lead_from(const struct table *terms, const struct lead *lead, uint64_t value, struct lead *result)
{
    bool indexed = false;
    for (struct value_term term; !lead->route.count && (term = term_of(terms, value)).kind == TERM_INDEXED;) {
        value = term.source;
        indexed = true;
    }
    if (value_base(value) != lead->base)
        return false;
    *result = *lead;
    int64_t offset = value_offset(value);
    if (lead->route.count)
        result->route.hops[0].offset -= offset;
    else
        result->aim = indexed || llabs(offset) > HEADER_MAX ? AIM_INSIDE
                      : offset                              ? AIM_PAST_HEADER
                                                            : AIM_START;
    return true;
}

bool lead_prepend(struct lead *lead, int64_t offset)
{
    struct route *route = &lead->route;
    if (route->count == HOPS_MAX)
        return false;
    memmove(route->hops + 1, route->hops, route->count++ * sizeof *route->hops);
    route->hops[0] = (struct hop){offset, false};
    return true;
}

bool leads_include(const struct table *terms, const struct leads *leads, uint64_t value)
{
    for (size_t i = 1; i < leads->count; i++)
        if (leads->items[i].base == value_base(value))
            return true;
    struct lead unused;
    return lead_from(terms, leads->items, value, &unused);
}

static bool has_lead(const struct leads *leads, const struct lead *wanted)
{
    for (const struct lead *lead = leads->items; lead < leads->items + leads->count; lead++)
        if (lead->base == wanted->base && lead->aim == wanted->aim &&
            routes_equal(&lead->route, &wanted->route))
            return true;
    return false;
}

/* `lead` starts from the word at `address`. A pointer in the block itself, or back to something that is
 * already on the way, adds nothing. */
static void add_holding(const struct table *terms, struct leads *leads, struct lead lead, uint64_t address)
{
    if (lead_from(terms, leads->items, address, &(struct lead){0}))
        return;
    lead.base = value_base(address);
    if (!lead_prepend(&lead, value_offset(address)) || leads->count == LEADS_MAX)
        return;
    VEC_EACH (known, leads)
        if (known->base == lead.base && known->route.count < lead.route.count &&
            (!known->route.count || known->route.hops[0].offset == lead.route.hops[0].offset))
            return;
    if (!has_lead(leads, &lead))
        leads->items[leads->count++] = lead;
}

static void extend_lead(struct leads *leads, struct lead lead, const struct tracer *tracer)
{
    struct value_term term = term_of(tracer->terms, lead.base);
    if (term.kind == TERM_IMAGE || term.kind == TERM_THREAD || term.kind <= TERM_NUMBER ||
        (term.kind == TERM_ENTRY && term.source == stack_register(tracer->binary->architecture)))
        return;
    if (term.kind == TERM_LOADED && tracer_load(tracer, term.source) == lead.base)
        add_holding(tracer->terms, leads, lead, term.source);
    struct lead from;
    VEC_EACH (store, &tracer->stores)
        if (lead_from(tracer->terms, &lead, store->value, &from))
            add_holding(tracer->terms, leads, from, store->address);
    if (term.kind == TERM_INDEXED && leads->count < LEADS_MAX) {
        lead.base = value_base(term.source);
        lead.route.hops[0] = (struct hop){lead.route.hops[0].offset + value_offset(term.source), true};
        if (lead.base != leads->items[0].base)
            leads->items[leads->count++] = lead;
    }
}

void leads_update(struct leads *leads, const struct tracer *tracer)
{
    struct leads fresh;
    fresh.items[0] = (struct lead){.base = term_value(tracer->terms, TERM_BLOCK, 0)};
    fresh.count = 1;
    for (size_t i = 0; i < fresh.count; i++) {
        extend_lead(&fresh, fresh.items[i], tracer);
        fresh.items[i].is_new = !has_lead(leads, &fresh.items[i]);
    }
    memcpy(leads->items, fresh.items, fresh.count * sizeof *fresh.items);
    leads->count = fresh.count;
}

uint64_t lead_establish(struct tracer *tracer, const struct lead *lead, uint64_t value)
{
    uint64_t block = term_value(tracer->terms, TERM_BLOCK, 0), at = value;
    block = lead->aim == AIM_INSIDE ? tracer_indexed(tracer, block) : block + (lead->aim ? WORD : 0);
    for (size_t i = 0; i < lead->route.count; i++) {
        at += (uint64_t)lead->route.hops[i].offset;
        at = lead->route.hops[i].indexed ? tracer_indexed(tracer, at) : at;
        if (i + 1 == lead->route.count)
            tracer_store(tracer, at, block);
        else
            at = tracer_load(tracer, at);
    }
    return lead->route.count ? value : block;
}
