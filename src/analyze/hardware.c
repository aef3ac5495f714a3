/* Counts what only a hardware sampler knows: levels, latencies and TLB results. Its samples come here whether
 * it is the primary sampler or runs beside the timer, and join the same objects and instructions. */
#include "analyze/tally.h"

static void count_fetch(const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct location *location = sample->location;
    location->fetches++;
    location->fetch_misses += entry->level > STALLMAP_LEVEL_L1;
    location->fetch_tlb_misses += entry->tlb == STALLMAP_TLB_MISS;
    location->fetch_latency += entry->latency;
}

static uint32_t level_of(const struct sample_entry *entry)
{
    return entry->level < LEVELS ? entry->level : STALLMAP_LEVEL_UNKNOWN;
}

static void add_access(struct hardware_sums *sums, const struct sample_entry *entry, struct sample_sum one)
{
    sum_add(&sums->by_level[level_of(entry)], one);
    sum_add(&sums->by_tlb[entry->tlb < TLB_RESULTS ? entry->tlb : STALLMAP_TLB_UNKNOWN], one);
    sums->hitm += (entry->flags & STALLMAP_SAMPLE_HITM) != 0;
    if (entry->flags & STALLMAP_SAMPLE_LATENCY) {
        sums->with_latency++;
        sums->latency += entry->latency;
    }
}

bool hardware_count(struct stallmap_profile *profile, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct sample_sum one = {1, sample->weight};
    if (entry->flags & STALLMAP_SAMPLE_FETCH)
        count_fetch(sample);
    bool has_details = entry->level || entry->tlb || entry->flags & STALLMAP_SAMPLE_LATENCY;
    if (!sample->sampler->gives_hardware && !(sample->sampler->primary && has_details))
        return true;
    sum_add(&profile->hardware.samples, one);
    if (entry->flags & STALLMAP_SAMPLE_FETCH)
        return true;
    add_access(&profile->hardware, entry, one);
    struct object *object = own_object(sample);
    if (object) {
        sum_add(&object->hardware.samples, one);
        add_access(&object->hardware, entry, one);
    }
    if (!(entry->flags & STALLMAP_SAMPLE_LATENCY))
        return true;
    profile->with_latency_by_level[level_of(entry)]++;
    profile->latency_by_level[level_of(entry)] += entry->latency;
    sum_add(&profile->by_latency[entry->latency ? 32 - __builtin_clz(entry->latency) : 0], one);
    struct use *use = use_of(profile->tally, object, sample->location);
    if (use)
        use->latency += entry->latency;
    return use;
}
