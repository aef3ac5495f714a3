#include "analyze/proposals.h"

#include "analyze/figures.h"
#include "remedy/plan.h"

/* Of CPU time at stake. Below the first, a gain would drown in the noise. */
#define WORTH_TRYING 0.05
#define WORTH_TRYING_ALONE 0.1
#define WORTH_INCLUDING 0.002

enum {
    TRIED_ALONE = 3,                /* groups, for each remedy */
    LEAST_HUGE_BLOCK = 2 << 20,     /* could hold a huge page */
    SURELY_HUGE_BLOCK = 4 << 20,    /* holds one wherever it begins */
    LARGEST_SCATTERED_BLOCK = 1024, /* larger ones fill their lines and much of their pages by themselves */
};

/* What the program's allocator handed out: for a part of a pool, the pool. */
static const struct object *whole_of(const struct object *object)
{
    return object->pool ?: object;
}

static uint64_t largest_block(const struct object *object)
{
    const struct object *whole = whole_of(object);
    return MAX(MAX(object->extent, whole->extent),
               whole->blocks ? whole->allocated_bytes / whole->blocks : 0);
}

/* Whether the remedy can be applied to it at all. */
static bool suits(enum stallmap_remedy remedy, const struct object *object)
{
    bool is_allocated = object->kind == STALLMAP_OBJECT_HEAP;
    if (!whole_of(object)->origins)
        return false;
    switch (remedy) {
    case STALLMAP_REMEDY_KEEP:
        return is_allocated;
    case STALLMAP_REMEDY_SEPARATE:
    case STALLMAP_REMEDY_POOL:
        return is_allocated && !object->pool && object->extent <= LARGEST_POOLED_BLOCK;
    case STALLMAP_REMEDY_HUGE_PAGES:
        return largest_block(object) >= LEAST_HUGE_BLOCK;
    default:
        return largest_block(object) > LARGEST_POOLED_BLOCK;
    }
}

/* Of the lines that its blocks share falsely with other blocks. */
static double falsely_shared_weight(const struct stallmap_profile *profile, const struct object *object)
{
    double weight = 0;
    VEC_EACH (line, &profile->contended) {
        bool has_object = false, has_several = false;
        ARRAY_EACH (side, line->sides, line->side_count) {
            has_object |= side->object == object;
            has_several |= !in_one_block(side, line->sides);
        }
        weight +=
            line->is_false && has_object && has_several ? line->samples.weight + line->queued_weight : 0;
    }
    return weight;
}

static double advised_share(const struct stallmap_profile *profile, enum stallmap_remedy remedy,
                            const struct object *object)
{
    VEC_EACH (advice, &profile->advice) {
        if (advice->object != object)
            continue;
        if (advice->kind == ADVICE_PAGE_FAULTS && remedy == STALLMAP_REMEDY_KEEP)
            return advice->share;
        if (advice->kind == ADVICE_ALLOCATOR && remedy == STALLMAP_REMEDY_ALLOCATOR)
            return advice->share;
        if (advice->kind == ADVICE_REMOTE &&
            remedy == (advice->remote.placement == PLACE_AT_READER ? STALLMAP_REMEDY_BIND
                                                                   : STALLMAP_REMEDY_INTERLEAVE))
            return advice->share;
    }
    return 0;
}

/* The advice counts only the samples whose address was found, and those without one may be as remote. */
static double remote_stake(const struct stallmap_profile *profile, enum stallmap_remedy remedy,
                           const struct object *object)
{
    const double *parts = profile->time.parts;
    double share = advised_share(profile, remedy, object);
    return parts[TIME_DATA] > 0 ? share * (1 + parts[TIME_UNKNOWN] / parts[TIME_DATA]) : share;
}

static bool may_miss_l2(const struct stallmap_profile *profile, const struct object *object)
{
    uint64_t size = object->behaviour.footprint ?: object->allocated_bytes;
    return !size || !fits_l2(profile, size);
}

/* The share of CPU time that the remedy could save. */
static double stake_in(const struct stallmap_profile *profile, enum stallmap_remedy remedy,
                       const struct object *object)
{
    double share = time_share(profile, object->weight), at_data = time_share(profile, data_weight(object));
    switch (remedy) {
    case STALLMAP_REMEDY_KEEP:
        /* By signal no fault is seen, and only the advice can tell that they repeat. */
        return is_refaulted(object) ? time_share(profile, object->fault_weight + object->release_weight)
                                    : advised_share(profile, remedy, object);
    case STALLMAP_REMEDY_SEPARATE:
        return time_share(profile, falsely_shared_weight(profile, object));
    case STALLMAP_REMEDY_POOL:
        return object->extent <= LARGEST_SCATTERED_BLOCK && may_miss_l2(profile, object) &&
                       falsely_shared_weight(profile, object) == 0
                   ? at_data
                   : 0;
    case STALLMAP_REMEDY_HUGE_PAGES:
        if (largest_block(object) < SURELY_HUGE_BLOCK || 2 * object->huge_bytes > object->resident_bytes)
            return 0;
        return may_miss_l2(profile, object) ? share : share - at_data;
    default:
        return remote_stake(profile, remedy, object);
    }
}

static void include(struct proposal *proposal, const struct object *object, double share)
{
    if (proposal->object_count == MOST_PROPOSED_OBJECTS)
        return;
    if (!proposal_has(proposal, whole_of(object)))
        proposal->objects[proposal->object_count++] = whole_of(object);
    proposal->share = fmin(1, proposal->share + share);
}

static void include_group(const struct stallmap_profile *profile, struct proposal *proposal,
                          const struct object_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const struct object *object = group->objects[i];
        double stake = suits(proposal->remedy, object) ? stake_in(profile, proposal->remedy, object) : -1;
        /* A function's scratch arrays go together, or those that are left would be faulted in instead. */
        bool scratch = group->kind == GROUP_SCRATCH && proposal->remedy == STALLMAP_REMEDY_KEEP;
        if (stake >= (scratch ? 0 : WORTH_INCLUDING))
            include(proposal, object, stake);
    }
}

/* Keeps the list in order, and drops its last if it is full. */
static void propose(struct proposals *proposals, const struct proposal *proposal)
{
    size_t at = proposals->count;
    while (at && proposals->items[at - 1].share < proposal->share)
        at--;
    if (at == MOST_PROPOSALS)
        return;
    proposals->count = MIN(proposals->count + 1, MOST_PROPOSALS);
    memmove(&proposals->items[at + 1], &proposals->items[at], (proposals->count - 1 - at) * sizeof *proposal);
    proposals->items[at] = *proposal;
}

/* The large groups are tried one by one. If they leave much out, so are all the objects at once. Huge pages
 * seldom gain much, so for them the whole is also what a short budget is best spent on. */
static void propose_remedy(const struct stallmap_profile *profile, enum stallmap_remedy remedy,
                           struct proposals *proposals)
{
    struct proposal all = {.remedy = remedy};
    if (remedy == STALLMAP_REMEDY_ALLOCATOR)
        all.share = advised_share(profile, remedy, NULL);
    double covered = 0;
    size_t alone = 0;
    VEC_EACH (group, &profile->groups) {
        if (remedy == STALLMAP_REMEDY_ALLOCATOR || time_share(profile, group->weight) < WORTH_INCLUDING)
            break;
        struct proposal one = {.remedy = remedy};
        include_group(profile, &one, group);
        include_group(profile, &all, group);
        if (one.share < WORTH_TRYING_ALONE || alone++ >= TRIED_ALONE)
            continue;
        covered = remedy == STALLMAP_REMEDY_HUGE_PAGES ? fmax(covered, one.share) : covered + one.share;
        propose(proposals, &one);
    }
    if (all.share - covered >= WORTH_TRYING)
        propose(proposals, &all);
}

void propose_experiments(const struct stallmap_profile *profile, struct proposals *proposals)
{
    proposals->count = 0;
    for (enum stallmap_remedy remedy = 0; remedy <= STALLMAP_REMEDY_ALLOCATOR; remedy++)
        propose_remedy(profile, remedy, proposals);
}

size_t count_proposals(const struct stallmap_profile *profile)
{
    struct proposals proposals = {0};
    if (!profile->run.rank && !profile->options.focus)
        propose_experiments(profile, &proposals);
    return proposals.count;
}

const char *propose_on_request(const struct stallmap_profile *profile,
                               const struct stallmap_try_request *request, struct proposals *proposals)
{
    enum stallmap_remedy remedy = request->remedy;
    struct proposal asked = {.remedy = remedy};
    proposals->count = 0;
    if ((remedy == STALLMAP_REMEDY_BIND || remedy == STALLMAP_REMEDY_INTERLEAVE) &&
        profile->run.node_count < 2)
        return "this machine has one node";
    if (!request->object)
        propose_remedy(profile, remedy, proposals);
    if (proposals->count)
        return NULL;
    bool found = false;
    VEC_EACH (each, &profile->objects) {
        const struct object *object = *each;
        bool meant = request->object
                         ? object_is_meant(object, request->object)
                         : object->group && (!asked.object_count || object->group == asked.objects[0]->group);
        found |= meant;
        if (meant && remedy != STALLMAP_REMEDY_ALLOCATOR && suits(remedy, object))
            include(&asked, object, time_share(profile, object->weight));
    }
    if (asked.object_count || remedy == STALLMAP_REMEDY_ALLOCATOR) {
        propose(proposals, &asked);
        return NULL;
    }
    if (request->object && !found)
        return "no sampled object has that name";
    return remedy == STALLMAP_REMEDY_KEEP ? "it needs sampled blocks from malloc, new or mmap"
           : remedy == STALLMAP_REMEDY_HUGE_PAGES
               ? "it needs a sampled block, mapping or global of 2 MiB or more"
           : remedy < STALLMAP_REMEDY_HUGE_PAGES
               ? "it needs sampled blocks of at most 4 KiB from malloc or new"
               : "it needs a sampled block, mapping or global of over 4 KiB";
}

uint32_t reading_node(const struct stallmap_profile *profile, const struct object *object)
{
    uint32_t busiest = 0;
    double most = 0;
    ARRAY_EACH (node, profile->run.nodes, profile->run.node_count) {
        double weight = 0;
        TABLE_EACH (struct node_route, route, &profile->routes)
            weight += route->key.object == object && route->key.from == node->id ? route->samples.weight : 0;
        busiest = weight > most ? node->id : busiest;
        most = fmax(most, weight);
    }
    return busiest;
}

bool proposal_has(const struct proposal *proposal, const struct object *object)
{
    for (size_t i = 0; i < proposal->object_count; i++)
        if (proposal->objects[i] == object)
            return true;
    return false;
}
