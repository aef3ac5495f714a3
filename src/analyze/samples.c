/* Hands each sample to everything that counts it. */
#include "analyze/sharing.h"
#include "analyze/tally.h"

static bool count_access(struct stallmap_profile *profile, struct use *use, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct object *object = sample->object;
    if (is_plain_store(entry)) {
        sum_add(&use->writes, sample->sum);
        sum_add(&object->writes, sample->sum);
    }
    use->size = entry->size;
    object->extent = MAX(object->extent, entry->place.extent);
    if (entry->finding == FINDING_BASE_ONLY) {
        sum_add(&use->unplaced, sample->sum);
        return true;
    }
    use->rises += use->last_address && entry->place.address > use->last_address;
    use->falls += entry->place.address < use->last_address;
    use->last_address = entry->place.address;
    return keep_point(profile->tally, use, entry->place.address, entry->time) &&
           fields_count_sample(profile->tally, use, sample) && nodes_count(profile, sample, sample->sum) &&
           lines_count_sample(profile, sample);
}

static bool count_share(struct stallmap_profile *profile, const struct named_sample *sample)
{
    struct tally *tally = profile->tally;
    const struct sample_entry *entry = sample->entry;
    enum finding finding = entry->finding < FINDINGS ? entry->finding : FINDING_NO_ADDRESS;
    tally->first_time = tally->first_time ? tally->first_time : entry->time;
    sum_add(&profile->samples, sample->sum);
    sum_add(&profile->inputs.items[profile->inputs.count - 1].samples, sample->sum);
    sum_add(&profile->by_finding[finding], sample->sum);
    sum_add(&sample->thread->samples, sample->sum);
    sum_add(&sample->location->samples, sample->sum);
    sum_add(&sample->location->by_finding[finding], sample->sum);
    if (finding == FINDING_OVERWRITTEN)
        return lost_loads_count_sample(tally, sample);
    struct use *use = credit(profile, own_object(sample), sample->location, sample->thread, sample->sum);
    return use && (!use->key.object || count_access(profile, use, sample));
}

void prefetch_sample(const struct stallmap_profile *profile, const struct named_sample *sample,
                     enum prefetch step)
{
    if (profile->tally->lines.count)
        lines_prefetch(profile, sample, step);
    if (step == PREFETCH_SLOT)
        sharing_prefetch(profile->tally->sharing, sample);
    uses_prefetch(profile->tally, sample, step);
}

bool count_sample(struct stallmap_profile *profile, const struct named_sample *sample)
{
    const struct sampler *sampler = sample->sampler;
    /* The recorder's kernel samples say what the kernel did for the program's code. */
    if (sample->entry->flags & STALLMAP_SAMPLE_KERNEL && sample->entry->activity)
        return true;

    return (!sampler->primary || count_share(profile, sample)) &&
           (!sampler->shows_sharing ||
            (hardware_count(profile, sample) && sharing_count(profile->tally->sharing, sample, false)));
}
