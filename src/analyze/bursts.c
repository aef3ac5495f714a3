/* Hands a burst of breakpoint hits to everything that counts it, object by object. */
#include "analyze/tally.h"

enum { BURST_HITS_MAX = 64 };

/* Counts the hits that are on the same object as the first. */
static bool count_hits(struct stallmap_profile *profile, const struct burst_entry *burst,
                       const struct named_sample *hits, size_t count)
{
    struct object *object = hits->object;
    struct use *use = use_of(profile->tally, object, hits->location);
    if (!use)
        return false;
    uint64_t addresses[BURST_HITS_MAX];
    size_t own = 0;
    ARRAY_EACH (hit, hits, count) {
        if (hit->object != object)
            continue;
        addresses[own++] = hit->entry->place.address;
        fields_count_hit(use, hit);
        object->extent = MAX(object->extent, hit->entry->place.extent);
    }
    use->hits += (uint32_t)own;
    use->size = burst->size;
    enum pattern seen = pattern_vote(use, burst, addresses, own);
    if (!(hits->location->unplaced_weight > 0))
        return true;
    /* With no addresses from samples, hits must stand in. Neighbours in a sweep are not separate draws. */
    size_t draws = is_unordered(seen) && !use->behaviour.stride ? own : MIN(own, 1);
    for (size_t i = 0; i < draws; i++) {
        /* A timer that fires during a hit samples that very access, which would pass for a repeat. */
        bool sampled = addresses[i] == use->last_address;
        if (!sampled && !keep_point(profile->tally, use, addresses[i], burst->time))
            return false;
    }
    return nodes_count(profile, hits, (struct sample_sum){1, hits->location->unplaced_weight});
}

int bursts_take(struct stallmap_profile *profile, const struct burst_entry *burst,
                struct stallmap_error *error)
{
    struct sample_entry entries[BURST_HITS_MAX];
    struct named_sample hits[BURST_HITS_MAX];
    size_t count = MIN(burst->hit_count, BURST_HITS_MAX);
    for (size_t i = 0; i < count; i++) {
        entries[i] = (struct sample_entry){.thread = burst->thread,
                                           .cpu = burst->cpu,
                                           .code = burst->code,
                                           .finding = FINDING_EXACT,
                                           .place = burst->hits[i]};
        TRY(definitions_look_up(&profile->tally->defined, &entries[i], &hits[i], error));
    }
    size_t objects = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (hits[first].object != hits[i].object)
            first++;
        objects += first == i;
        if (first == i && !count_hits(profile, burst, hits + i, count - i))
            return fail_memory(error);
    }
    if (count && !overwritten_count_burst(profile->tally, hits, objects == 1 ? hits->object : NULL, burst))
        return fail_memory(error);
    return 0;
}
