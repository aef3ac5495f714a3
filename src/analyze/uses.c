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

/* An instruction nearly always reads the object that it read last time, which saves a search. */
struct use *use_of(struct tally *tally, struct object *object, struct location *location)
{
    struct use_key key = {object, location};
    struct use *use = tally->uses.count ? (struct use *)tally->uses.rows + location->latest_use : NULL;
    if (use && keys_equal(&use->key, &key, sizeof key))
        return use;
    if ((use = table_get(&tally->uses, &key, NULL)))
        location->latest_use = (size_t)(use - (struct use *)tally->uses.rows);
    return use;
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

struct use *uses_count(struct stallmap_profile *profile, const struct call_path_key *path,
                       struct profile_thread *thread, enum finding finding, struct sample_sum samples)
{
    struct tally *tally = profile->tally;
    struct use *use = use_of(tally, path->object, path->location);
    if (!use || !add_to_path(tally, path, use, samples))
        return NULL;
    sum_add(&use->samples, samples);
    sum_add(&current_input(profile)->samples, samples);
    sum_add(&thread->samples, samples);
    sum_add(&path->location->by_finding[finding], samples);
    if (!path->object)
        return use;
    sum_add(&path->object->samples, samples);
    struct thread_object *row =
        TABLE_GET(&tally->thread_objects, &(struct thread_object_key){thread, path->object});
    if (!row)
        return NULL;
    sum_add(&row->samples, samples);
    return use;
}

void uses_end_input(struct stallmap_profile *profile)
{
    TABLE_EACH (struct thread_object, row, &profile->tally->thread_objects) {
        struct profile_thread *thread = row->key.thread;
        if (row->samples.weight > thread->hottest_samples.weight) {
            thread->hottest = row->key.object;
            thread->hottest_samples = row->samples;
        }
    }
    table_free(&profile->tally->thread_objects);
    sum_add(&profile->samples, current_input(profile)->samples);
}

void uses_prefetch(const struct tally *tally, const struct named_sample *sample, enum prefetch step)
{
    enum { USES_IN_CACHE = 64 };
    if (tally->uses.count < USES_IN_CACHE)
        return;
    table_prefetch(&tally->thread_objects, &(struct thread_object_key){sample->thread, sample->object},
                   sizeof(struct thread_object_key), step);
    if (sample->stack)
        table_prefetch(&tally->paths,
                       &(struct call_path_key){sample->stack, sample->location, sample->object, TIME_DATA},
                       sizeof(struct call_path_key), step);
    if (step == PREFETCH_ROW) {
        prefetch_bytes((struct use *)tally->uses.rows + sample->location->latest_use,
                       offsetof(struct use, behaviour));
        return;
    }
    __builtin_prefetch(&sample->location->by_finding[FINDING_EXACT]);
    __builtin_prefetch(&sample->location->latest_use);
    if (sample->object) {
        __builtin_prefetch(&sample->object->extent);
        __builtin_prefetch(&sample->object->writes);
    }
}

static int compare_locations(const struct location *a, const struct location *b)
{
    int order = strcmp(a->module, b->module) ?: COMPARE(a->offset, b->offset);
    return order ?: strcmp(a->own->function, b->own->function);
}

static int by_object_then_heat(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    if (a->key.object != b->key.object)
        return !a->key.object   ? -1
               : !b->key.object ? 1
                                : COMPARE(a->key.object->number, b->key.object->number);
    return compare_heat(a->samples, b->samples) ?: compare_locations(a->key.location, b->key.location);
}

static int by_location_heat(const void *left, const void *right)
{
    const struct location *a = *(struct location *const *)left, *b = *(struct location *const *)right;
    return compare_heat(a->samples, b->samples) ?: compare_locations(a, b);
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
    VEC_EACH (object, &profile->objects) {
        sum_add(&profile->with_address, (*object)->samples);
        profile->named += (*object)->named ? (*object)->samples.count : 0;
    }
    VEC_EACH (location, &profile->locations)
        for (enum finding finding = 0; finding < FINDINGS; finding++) {
            sum_add(&(*location)->samples, (*location)->by_finding[finding]);
            sum_add(&profile->by_finding[finding], (*location)->by_finding[finding]);
        }
    vec_sort(&profile->locations, by_location_heat);
    return true;
}
