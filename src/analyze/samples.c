/* Counts samples by object, instruction and thread. */
#include "analyze/sharing.h"
#include "analyze/tally.h"

struct thread_object {
    struct thread_object_key {
        struct profile_thread *thread;
        const struct object *object;
    } key;
    uint64_t samples;
};

void samples_start(struct tally *tally)
{
    tally->uses = TABLE_OF(struct use, key);
    tally->thread_objects = TABLE_OF(struct thread_object, key);
}

struct use *use_of(struct tally *tally, struct object *object, struct location *location)
{
    return TABLE_GET(&tally->uses, &(struct use_key){object, location});
}

struct use *credit(struct stallmap_profile *profile, struct object *object, struct location *location,
                   struct profile_thread *thread, uint64_t samples)
{
    struct use *use = use_of(profile->tally, object, location);
    if (use)
        use->samples += samples;
    if (!use || !object)
        return use;
    object->samples += samples;
    profile->with_address += samples;
    profile->named += object->named ? samples : 0;
    struct thread_object *row =
        TABLE_GET(&profile->tally->thread_objects, &(struct thread_object_key){thread, object});
    if (!row)
        return NULL;
    row->samples += samples;
    if (row->samples > thread->hottest_samples) {
        thread->hottest = object;
        thread->hottest_samples = row->samples;
    }
    return use;
}

static void count_fetch(struct stallmap_profile *profile, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct location *location = sample->location;
    profile->fetches++;
    location->fetches++;
    location->fetch_misses += entry->level > STALLMAP_LEVEL_L1;
    location->fetch_tlb_misses += entry->tlb == STALLMAP_TLB_MISS;
    location->fetch_latency += entry->latency;
}

static void count_hardware(struct stallmap_profile *profile, struct use *use,
                           const struct sample_entry *entry)
{
    uint32_t level = entry->level < LEVELS ? entry->level : 0,
             tlb = entry->tlb < TLB_RESULTS ? entry->tlb : 0;
    bool weighed = entry->flags & STALLMAP_SAMPLE_LATENCY;
    uint64_t latency = weighed ? entry->latency : 0;
    profile->by_level[level]++;
    profile->by_tlb[tlb]++;
    profile->weighed_by_level[level] += weighed;
    profile->latency_by_level[level] += latency;
    profile->by_latency[latency ? 64 - __builtin_clzll(latency) : 0] += weighed;
    profile->hitm += (entry->flags & STALLMAP_SAMPLE_HITM) != 0;
    use->weight += latency;
    struct object *object = use->key.object;
    if (!object)
        return;
    object->by_level[level]++;
    object->by_tlb[tlb]++;
    object->weighed += weighed;
    object->weight += latency;
    object->hitm += (entry->flags & STALLMAP_SAMPLE_HITM) != 0;
}

static bool count_time(struct stallmap_profile *profile, const struct named_sample *sample)
{
    struct tally *tally = profile->tally;
    const struct sample_entry *entry = sample->entry;
    enum finding finding = entry->finding < FINDINGS ? entry->finding : FINDING_NO_ADDRESS;
    tally->first_time = tally->first_time ? tally->first_time : entry->time;
    profile->samples++;
    profile->inputs.items[profile->inputs.count - 1].samples++;
    profile->by_finding[finding]++;
    sample->thread->samples++;
    sample->location->samples++;
    sample->location->by_finding[finding]++;
    if (finding == FINDING_OVERWRITTEN)
        return lost_loads_count_sample(tally, sample);

    struct object *object = finding == FINDING_EXACT || finding == FINDING_BASE_ONLY ? sample->object : NULL;
    struct use *use = credit(profile, object, sample->location, sample->thread, 1);
    if (!use)
        return false;
    if (entry->flags & STALLMAP_SAMPLE_FETCH)
        count_fetch(profile, sample);
    else
        count_hardware(profile, use, entry);
    if (!object)
        return true;
    /* An atomic or an increment waits for its load, so only plain stores count as stores. */
    bool store = (entry->flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE)) == STALLMAP_SAMPLE_WRITE;
    use->writes += store;
    object->writes += store;
    use->size = entry->size;
    object->extent = MAX(object->extent, entry->place.extent);
    if (finding == FINDING_BASE_ONLY) {
        use->unplaced++;
        return true;
    }
    use->rises += use->last_address && entry->place.address > use->last_address;
    use->falls += entry->place.address < use->last_address;
    use->last_address = entry->place.address;
    return keep_point(tally, use, entry->place.address, entry->time) &&
           fields_count_sample(tally, use, sample) && nodes_count(profile, object, entry) &&
           lines_count_sample(profile, sample);
}

void prefetch_sample(const struct stallmap_profile *profile, const struct named_sample *sample,
                     enum prefetch step)
{
    enum { USES_IN_CACHE = 64 };
    const struct tally *tally = profile->tally;
    if (tally->lines.count)
        lines_prefetch(profile, sample, step);
    if (step == PREFETCH_SLOT)
        sharing_prefetch(tally->sharing, sample);
    if (tally->uses.count < USES_IN_CACHE)
        return;
    table_prefetch(&tally->uses, &(struct use_key){sample->object, sample->location}, sizeof(struct use_key),
                   step);
    table_prefetch(&tally->thread_objects, &(struct thread_object_key){sample->thread, sample->object},
                   sizeof(struct thread_object_key), step);
    if (step == PREFETCH_SLOT)
        prefetch_bytes(&sample->location->samples, 64);
}

bool count_sample(struct stallmap_profile *profile, const struct named_sample *sample)
{
    return count_time(profile, sample) && sharing_count(profile->tally->sharing, sample, false);
}

static int compare_locations(const struct location *a, const struct location *b)
{
    int order = strcmp(a->module, b->module);
    order = order ? order : COMPARE(a->offset, b->offset);
    return order ? order : strcmp(a->own->function, b->own->function);
}

static int by_object_then_heat(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    if (a->key.object != b->key.object)
        return COMPARE((uintptr_t)a->key.object, (uintptr_t)b->key.object);
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : compare_locations(a->key.location, b->key.location);
}

static int by_location_heat(const void *left, const void *right)
{
    const struct location *a = *(struct location *const *)left, *b = *(struct location *const *)right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : compare_locations(a, b);
}

static int by_thread_heat(const void *left, const void *right)
{
    const struct profile_thread *a = *(struct profile_thread *const *)left,
                                *b = *(struct profile_thread *const *)right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->tid, b->tid);
}

bool samples_finish(struct stallmap_profile *profile)
{
    struct table *uses = &profile->tally->uses;
    if (!vec_append(&profile->uses, uses->rows, uses->count))
        return false;
    table_free(uses);
    vec_sort(&profile->uses, by_object_then_heat);
    VEC_EACH (use, &profile->uses) {
        struct object *object = use->key.object;
        if (object && !object->use_count++)
            object->uses = use;
    }
    vec_sort(&profile->locations, by_location_heat);
    vec_sort(&profile->threads, by_thread_heat);
    VEC_EACH (thread, &profile->threads)
        profile->sampled_threads += (*thread)->samples > 0;
    return true;
}
