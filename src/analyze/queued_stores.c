/* Finds the time that a slow store costs other stores. A store does not wait for its line, but stores leave
 * the core in order, so its successors fill the store buffer. The timer then lands on whichever finds the
 * buffer full, and the slower the store, the less of the time shows at it. */
#include "analyze/figures.h"
#include "analyze/tally.h"

enum {
    SAMPLES_MIN = 3,
    NEAR_BYTES = 256, /* of code: about as many instructions as a store buffer has entries */
    /* A store with less of its neighbours' time than this is taken to run less often than they do. On AMD Zen
     * 3, a contended one kept at least 1 in 300, and one that missed 1 in 3. */
    BEHIND_CONTENDED_MAX = 1000,
    BEHIND_MISSES_MAX = 20,
    CONTENDED_PART_MIN = 4, /* one in so many of the instruction's samples; proof can come late in a run */
    USES_MAX = 4096, /* one with less than its part of all samples is left out, which bounds the work */
};

struct slow_store {
    struct use *use;
    struct sample_sum samples; /* of the lines that it writes if they are contended, else its own */
    bool is_contended;
    double queued_weight;
};

static bool is_hot_store(const struct stallmap_profile *profile, const struct use *use)
{
    return use->writes.count >= SAMPLES_MIN && fraction_of(use->samples, use->writes) > 0.5 &&
           share_of(profile, use->writes) * USES_MAX >= 1;
}

/* The hottest plain store to the line; NULL if there is none. */
static struct use *store_to(const struct stallmap_profile *profile, const struct contended_line *line)
{
    ARRAY_EACH (side, line->sides, line->side_count)
        ARRAY_EACH (use, side->object->uses, side->write && !side->locked ? side->object->use_count : 0)
            if (use->key.location == side->location && is_hot_store(profile, use))
                return use;
    return NULL;
}

static bool gather_slow_stores(const struct stallmap_profile *profile, struct table *stores)
{
    struct slow_store *store;
    VEC_EACH (line, &profile->contended) {
        struct use *use = store_to(profile, line);
        if (!use)
            continue;
        if (!(store = table_get(stores, &use, NULL)))
            return false;
        store->is_contended = true;
        sum_add(&store->samples, line->samples);
    }
    VEC_EACH (use, &profile->uses) {
        if (!is_hot_store(profile, use) || use->behaviour.pattern != PATTERN_SCATTERED ||
            !exceeds_l2(profile, use->key.object->behaviour.footprint))
            continue;
        if (!(store = table_get(stores, &use, NULL)))
            return false;
        *store = (struct slow_store){.use = use, .samples = use->writes};
    }
    return true;
}

static bool may_hold_up(const struct slow_store *store, const struct use *other)
{
    const struct location *a = store->use->key.location, *b = other->key.location;
    return a->module == b->module && distance_between(a->offset, b->offset) <= NEAR_BYTES &&
           a->frames[a->frame_count - 1].function == b->frames[b->frame_count - 1].function &&
           store->samples.weight * CONTENDED_PART_MIN >= store->use->samples.weight;
}

static void divide_among_slow_stores(const struct use *queued, struct table *stores)
{
    double all = 0;
    TABLE_EACH (struct slow_store, store, stores)
        all += may_hold_up(store, queued) ? store->samples.weight : 0;
    TABLE_EACH (struct slow_store, store, stores)
        if (all > 0 && may_hold_up(store, queued))
            store->queued_weight += queued->writes.weight * store->samples.weight / all;
}

/* A little is not worth the doubt. */
static double credible_weight(const struct slow_store *store)
{
    double own = store->samples.weight;
    /* In an unrolled loop, some neighbours write the same lines. */
    double queued = store->queued_weight - fmax(0, own - store->use->samples.weight);
    double most = own * (store->is_contended ? BEHIND_CONTENDED_MAX : BEHIND_MISSES_MAX);
    return queued > own / 2 && queued <= most ? queued : 0;
}

bool find_queued_stores(struct stallmap_profile *profile)
{
    struct table stores = TABLE_OF(struct slow_store, use);
    bool fits = !samples_time(profile) || gather_slow_stores(profile, &stores);
    /* A store to data that stays in the cache has nothing else to wait for. */
    VEC_EACH (use, &profile->uses)
        if (stores.count && is_hot_store(profile, use) && !table_find(&stores, &use) &&
            stays_in_cache(profile, use->key.object))
            divide_among_slow_stores(use, &stores);
    TABLE_EACH (struct slow_store, store, &stores)
        if (!store->is_contended)
            store->use->key.object->queued_weight += credible_weight(store);
    VEC_EACH (line, &profile->contended) {
        const struct use *use = store_to(profile, line);
        const struct slow_store *store = table_find(&stores, &use);
        if (store && store->is_contended)
            line->queued_weight = credible_weight(store) * fraction_of(store->samples, line->samples);
    }
    table_free(&stores);
    return fits;
}
