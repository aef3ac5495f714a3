/* Counts samples by object, instruction and thread. */
#include "analyze/tally.h"

enum {
    POINTS_PER_USE = 2048,
    /* Past this many in all, further uses keep few, so that memory stays bounded. */
    POINTS_BUDGET = 2 << 20,
    POINTS_PER_USE_OVER_BUDGET = 16,
};

struct thread_object {
    struct {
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
    return table_get(&tally->uses, &(struct use_key){object, location}, NULL);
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
        table_get(&profile->tally->thread_objects, &(struct thread_object){.key = {thread, object}}, NULL);
    if (!row)
        return NULL;
    row->samples += samples;
    if (row->samples > thread->hottest_samples) {
        thread->hottest = object;
        thread->hottest_samples = row->samples;
    }
    return use;
}

/* Reservoir sampling, with a fixed seed so that a recording always gives the same report. */
bool keep_point(struct tally *tally, struct use *use, uint64_t address, uint64_t time)
{
    struct point point = {address, time - MIN(time, tally->first_time)};
    size_t limit = tally->points < POINTS_BUDGET ? POINTS_PER_USE : POINTS_PER_USE_OVER_BUDGET;
    if (use->points_seen++ == use->points.count && use->points.count < limit) {
        tally->points++;
        return vec_push(&use->points, point);
    }
    tally->random = tally->random * 6364136223846793005u + 1442695040888963407u;
    uint64_t slot = (uint64_t)((__uint128_t)tally->random * use->points_seen >> 64);
    if (slot < use->points.count)
        use->points.items[slot] = point;
    return true;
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

bool count_sample(struct stallmap_profile *profile, const struct named_sample *sample)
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
