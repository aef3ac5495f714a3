/* Names the objects that are one type's part of a pool, or stand for a type whose site is not known. */
#include "analyze/tally.h"
#include "base/sheet.h"

enum { POOLS_NOTED_MAX = 2 };
#define SHARE_FOR_NOTE 0.05

/* Breakpoints saw whose time it might be. */
static bool label_by_candidates(struct stallmap_profile *profile, struct object *object)
{
    const struct use *first = NULL, *second = NULL;
    size_t count = 0;
    VEC_EACH (use, &profile->uses) {
        if (!is_candidate_at(use, object->uses->key.location))
            continue;
        count++;
        if (!first || use->hits > first->hits) {
            second = first;
            first = use;
        } else if (!second || use->hits > second->hits) {
            second = use;
        }
    }
    return !second || (object->label = intern_format(&profile->pool, "%s in %s or %s%s", object->holds,
                                                     first->key.object->label, second->key.object->label,
                                                     count > 2 ? " or others" : ""));
}

static bool note_pool(struct stallmap_profile *profile, const struct object *pool, size_t *noted)
{
    struct sample_sum samples = {0};
    size_t types = 0;
    VEC_EACH (each, &profile->objects) {
        if ((*each)->pool == pool) {
            sum_add(&samples, (*each)->samples);
            types += (*each)->type != NULL;
        }
    }
    if (types < 2 || share_of(profile, samples) < SHARE_FOR_NOTE || ++*noted > POOLS_NOTED_MAX)
        return true;
    return add_message(
        &profile->notes,
        intern_format(
            &profile->pool,
            "%s is a pool of %zu types, with %s of the samples. It is split by the type at each access.",
            pool->name, types, percent_text(share_of(profile, samples)).text));
}

bool name_parts(struct stallmap_profile *profile)
{
    size_t noted = 0;
    /* A site stays a pool only if another object is part of it. */
    VEC_EACH (each, &profile->objects)
        if ((*each)->pool == *each)
            (*each)->pool = NULL;
    VEC_EACH (each, &profile->objects)
        if ((*each)->pool && (*each)->pool != *each)
            (*each)->pool->pool = (*each)->pool;
    VEC_EACH (each, &profile->objects)
        if ((*each)->pool == *each && !note_pool(profile, *each, &noted))
            return false;
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        if (!object->pool)
            continue;
        object->pool_name = object->name;
        const char *contents = object->type ? object->type->name : "other data";
        if (!(object->name = intern_format(&profile->pool, "%s in %s", contents, object->name)))
            return false;
        object->label = object->variable ? object->label : object->name;
    }
    VEC_EACH (each, &profile->objects)
        if ((*each)->kind == STALLMAP_OBJECT_UNKNOWN && (*each)->holds && (*each)->use_count &&
            !label_by_candidates(profile, *each))
            return false;
    return true;
}
