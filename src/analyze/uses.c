/* Gives samples to objects, instruction by instruction. */
#include "analyze/tally.h"

struct thread_object {
    struct thread_object_key {
        struct profile_thread *thread;
        const struct object *object;
    } key;
    struct sample_sum samples;
};

void uses_start(struct tally *tally)
{
    tally->uses = TABLE_OF(struct use, key);
    tally->paths = TABLE_OF(struct call_path, key);
    tally->thread_objects = TABLE_OF(struct thread_object, key);
}

struct use *use_of(struct tally *tally, struct object *object, struct location *location)
{
    return TABLE_GET(&tally->uses, &(struct use_key){object, location});
}

static bool add_to_path(struct tally *tally, const struct call_path_key *key, struct use *use,
                        struct sample_sum samples)
{
    if (!key->stack && key->part == TIME_DATA) {
        sum_add(&use->without_stack, samples);
        return true;
    }
    struct call_path *path = TABLE_GET(&tally->paths, key);
    if (!path)
        return false;
    sum_add(&path->samples, samples);
    path->weight += samples.weight;
    return true;
}

struct use *credit(struct stallmap_profile *profile, const struct call_path_key *path,
                   struct profile_thread *thread, enum finding finding, struct sample_sum samples)
{
    struct object *object = path->object;
    struct use *use = use_of(profile->tally, object, path->location);
    if (!use || !add_to_path(profile->tally, path, use, samples))
        return NULL;
    sum_add(&profile->samples, samples);
    sum_add(&profile->inputs.items[profile->inputs.count - 1].samples, samples);
    sum_add(&profile->by_finding[finding], samples);
    sum_add(&thread->samples, samples);
    sum_add(&path->location->samples, samples);
    sum_add(&path->location->by_finding[finding], samples);
    sum_add(&use->samples, samples);
    if (!object)
        return use;
    sum_add(&object->samples, samples);
    sum_add(&profile->with_address, samples);
    profile->named += object->named ? samples.count : 0;
    struct thread_object *row =
        TABLE_GET(&profile->tally->thread_objects, &(struct thread_object_key){thread, object});
    if (!row)
        return NULL;
    /* From registers: one wide load of the two stores just made would wait for them. */
    uint64_t count = row->samples.count += samples.count;
    double weight = row->samples.weight += samples.weight;
    if (weight > thread->hottest_samples.weight) {
        thread->hottest = object;
        thread->hottest_samples = (struct sample_sum){count, weight};
    }
    return use;
}

void uses_prefetch(const struct tally *tally, const struct named_sample *sample, enum prefetch step)
{
    enum { USES_IN_CACHE = 64 };
    if (tally->uses.count < USES_IN_CACHE)
        return;
    table_prefetch(&tally->uses, &(struct use_key){sample->object, sample->location}, sizeof(struct use_key),
                   step);
    table_prefetch(&tally->thread_objects, &(struct thread_object_key){sample->thread, sample->object},
                   sizeof(struct thread_object_key), step);
    if (sample->stack)
        table_prefetch(&tally->paths,
                       &(struct call_path_key){sample->stack, sample->location, sample->object, TIME_DATA},
                       sizeof(struct call_path_key), step);
    if (step == PREFETCH_SLOT && sample->object)
        prefetch_bytes(&sample->object->extent, 64);
    if (step == PREFETCH_SLOT)
        prefetch_bytes(&sample->location->samples, 64);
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
        return !a->key.object   ? -1
               : !b->key.object ? 1
                                : COMPARE(a->key.object->number, b->key.object->number);
    return a->samples.weight != b->samples.weight ? compare_heat(a->samples, b->samples)
                                                  : compare_locations(a->key.location, b->key.location);
}

static int by_location_heat(const void *left, const void *right)
{
    const struct location *a = *(struct location *const *)left, *b = *(struct location *const *)right;
    return a->samples.weight != b->samples.weight ? compare_heat(a->samples, b->samples)
                                                  : compare_locations(a, b);
}

bool uses_finish(struct stallmap_profile *profile)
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
    return true;
}
