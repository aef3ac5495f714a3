/* Hands each sample to everything that counts it. */
#include "analyze/sharing.h"
#include "analyze/tally.h"

/* A burst saw it advance evenly, or its samples mostly rise. */
static bool may_sweep(const struct use *use)
{
    return use->may_sweep || use->rises > 4 * use->falls + 4;
}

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
           lines_count_sample(profile, sample) && (!may_sweep(use) || sweeps_count(profile->tally, sample));
}

static bool count_share(struct stallmap_profile *profile, const struct named_sample *sample,
                        const struct call_path_key *path, bool in_focus)
{
    struct tally *tally = profile->tally;
    const struct sample_entry *entry = sample->entry;
    enum finding finding = path->part == TIME_PROFILER ? FINDING_IN_DOUBT
                           : entry->finding < FINDINGS ? entry->finding
                                                       : FINDING_NO_ADDRESS;
    tally->first_time = tally->first_time ?: entry->time;
    tally->user_weight += sample->weight;
    threads_count(&tally->concurrency, sample);
    if (finding == FINDING_OVERWRITTEN || finding == FINDING_BASE_ONLY)
        sample->location->unplaced_weight = sample->weight;
    if (finding == FINDING_OVERWRITTEN)
        return overwritten_count_sample(tally, path, sample);
    if (!in_focus)
        return true;
    if (path->object && entry->activity == ACTIVITY_RELEASING_PAGES) /* by signal */
        path->object->release_weight += sample->weight;
    struct use *use = uses_count(profile, path, sample->thread, finding, sample->sum);
    return use && (!path->object || count_access(profile, use, sample));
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

bool count_sample(struct stallmap_profile *profile, struct named_sample *sample)
{
    samplers_weigh(sample);
    const struct sampler *sampler = sample->sampler;
    if (is_kernel_work(sample->entry))
        return !sampler->primary || time_count_kernel(profile, sample);
    struct call_path_key path = {sample->stack, sample->location, own_object(sample), time_part_of(sample)};
    if (path.part == TIME_PROFILER)
        path.object = NULL;
    bool in_focus = !profile->tally->focus || focus_has(profile->tally->focus, &path, sample->thread);
    if (sampler->primary && !count_share(profile, sample, &path, in_focus))
        return false;
    if (!sampler->shows_sharing || path.part == TIME_PROFILER)
        return true;
    if (in_focus)
        return hardware_count(profile, sample) && sharing_count(profile->tally->sharing, sample, false);
    /* It may be the other side of a line that is in focus. */
    struct named_sample evidence = *sample;
    evidence.sum = (struct sample_sum){0};
    return sharing_count(profile->tally->sharing, &evidence, false);
}
