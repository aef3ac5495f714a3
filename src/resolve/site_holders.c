#include "resolve/site_holders.h"

#include "resolve/holder_set.h"
#include "resolve/live_pointers.h"

enum {

    CHAINS_WHEN_HOT = 4,
    LEADING_SAMPLES = 8,
    LEADING_SHARE_DIVISOR = 100,
    HOT_SAMPLES = 2,
    HOT_SHARE_DIVISOR = 400,
    SURVEYS_PER_OBJECT = 10,
    SURVEYED_POINTERS = 16 << 10,
    BLOCK_HEADER_MAX = 128,
};

struct held_object {
    uint32_t object;
    uint32_t chains, surveys, sightings, misses;
    uint64_t samples, survey_due;
    struct holder_set allocated_to, nearest, pointed_from;
    struct holder chosen;
};

struct followed_chain {
    struct {
        uint64_t hash, object;
    } key;
};

struct site_holders site_holders_start(struct sites *sites, bool surveys)
{
    return (struct site_holders){sites, surveys, .objects = TABLE_OF(struct held_object, object),
                                 .followed_chains = TABLE_OF(struct followed_chain, key)};
}

void site_holders_free(struct site_holders *holders)
{
    table_free(&holders->objects);
    table_free(&holders->followed_chains);
}

static void follow_chain(struct site_holders *holders, const struct process *process, uint32_t chain,
                         struct held_object *held)
{
    struct holders found = holders_of_chain(holders->sites, process, chain);
    for (size_t i = 0; i < found.count; i++)
        holder_set_add(&held->allocated_to, holders->sites->journal, found.items[i]);
    held->allocated_to.overflowed |= found.too_many;
    if (found.nearest.expression)
        holder_set_add(&held->nearest, holders->sites->journal, found.nearest);
    held->chains++;
}

static struct holder allocated_name(const struct held_object *held, struct journal *journal)
{
    bool shorter = held->allocated_to.count == HOLDERS_MAX && held->nearest.count == 1;
    if (!held->allocated_to.overflowed && !(shorter && held->nearest.items[0].owner_length))
        return holder_set_joined(&held->allocated_to, journal);
    return held->nearest.count == 1 ? held->nearest.items[0] : (struct holder){0};
}

static bool pointer_to_block(struct survey *survey, const struct heap_block *block, struct holder *holder)
{
    size_t count;
    const struct found_pointer *all = survey_pointers_up_to(survey, block->address + block->size - 1, &count);
    const struct found_pointer *best = NULL;
    for (; count && all[count - 1].value >= block->address; count--) {
        const struct found_pointer *pointer = &all[count - 1];
        if ((pointer->in_container || pointer->value - block->address <= BLOCK_HEADER_MAX) &&
            (!best || pointer->number < best->number))
            best = pointer;
    }
    const struct type *element;
    return best && survey_name(survey, best, holder, &element);
}

/* A pointer may have outlived its block, whose address is now another's. So it can only say whose member the
 * block is, and not that it is some other member. */
static bool agrees(struct holder pointed, struct holder allocated)
{
    if (!allocated.expression)
        return true;
    return !pointed.borrowed &&
           (!allocated.owner_length || strcmp(pointed.expression + pointed.owner_length,
                                              allocated.expression + allocated.owner_length) == 0);
}

static void survey_for(struct site_holders *holders, const struct accessor *accessor,
                       const struct heap_block *block, struct held_object *held)
{
    struct journal *journal = holders->sites->journal;
    struct survey *survey = survey_process(holders->sites->finder, accessor, SURVEYED_POINTERS);
    struct holder holder;
    if (survey && pointer_to_block(survey, block, &holder) && agrees(holder, allocated_name(held, journal))) {
        holder_set_add(&held->pointed_from, journal, holder);
        held->sightings++;
    } else {
        held->misses++;
    }
    survey_free(survey);
    held->survey_due = ++held->surveys < SURVEYS_PER_OBJECT ? 2 * held->samples : UINT64_MAX;
}

/* The program has run on since the sample, so one sighting may be chance. */
static struct holder choose_name(const struct held_object *held, struct journal *journal)
{
    struct holder holder = allocated_name(held, journal);
    struct holder pointed = holder_set_joined(&held->pointed_from, journal);
    bool is_steady = held->sightings > held->pointed_from.count && held->sightings >= 3 * held->misses;
    return pointed.expression && is_steady && (!holder.expression || holder.borrowed) ? pointed : holder;
}

static bool wants_survey(const struct site_holders *holders, const struct accessor *accessor,
                         struct held_object *held)
{
    if (!holders->surveys || !accessor->state || !accessor->ip.binary || !held->chains ||
        held->samples < MAX(held->survey_due, HOT_SAMPLES))
        return false;
    struct holder holder = allocated_name(held, holders->sites->journal);
    if (holder.expression && !holder.borrowed)
        held->survey_due = UINT64_MAX;
    return held->survey_due != UINT64_MAX;
}

/* A hot object may have twice the budget. A leading one has its first chain followed in any case. */
static bool may_exceed_budget(struct site_holders *holders, const struct held_object *held, uint64_t time)
{
    bool hot = held->samples >= MAX(HOT_SAMPLES, holders->samples / HOT_SHARE_DIVISOR);
    bool leading = held->samples >= MAX(LEADING_SAMPLES, holders->samples / LEADING_SHARE_DIVISOR);
    return hot && held->chains < CHAINS_WHEN_HOT &&
           (naming_budget_allows(&holders->budget, time, 2) || (leading && !held->chains));
}

struct holder site_holder(struct site_holders *holders, const struct accessor *accessor,
                          const struct heap_block *block, uint32_t object)
{
    struct journal *journal = holders->sites->journal;
    const struct process *process = accessor->thread->process;
    struct held_object *held = TABLE_GET(&holders->objects, &object);
    if (!journal_check(journal, held))
        return (struct holder){0};
    held->samples++;
    holders->samples++;
    bool allowed = naming_budget_allows(&holders->budget, accessor->time, 1);
    struct followed_chain chain = {{call_link(&process->links, block->chain)->hash, object}};
    bool follows = (allowed || may_exceed_budget(holders, held, accessor->time)) &&
                   !TABLE_FIND(&holders->followed_chains, &chain.key);
    bool surveys = allowed && wants_survey(holders, accessor, held);
    if (!follows && !surveys)
        return held->chosen;
    uint64_t began = thread_cpu_time();

    if (follows && journal_check(journal, TABLE_GET(&holders->followed_chains, &chain.key)))
        follow_chain(holders, process, block->chain, held);
    if (surveys)
        survey_for(holders, accessor, block, held);
    held->chosen = choose_name(held, journal);
    holders->budget.spent += thread_cpu_time() - began;
    return held->chosen;
}
