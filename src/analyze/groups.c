/* Puts together the objects that a reader thinks of as one thing. */
#include "analyze/tally.h"

#define DOMINANT 0.7 /* of its group's time */

struct group_row {
    struct group_key {
        uint64_t kind;
        const void *owner, *type;
        uint64_t unordered;
    } key;
    VEC(struct object *) objects;
    double weight;
    uint64_t extent; /* of the hottest scratch array */
};

/* The frames of refaulted objects' sites, and how many of them pass through each. */
struct site_frame {
    struct site_frame_key {
        const char *function;
        uint64_t line;
    } key;
    size_t objects;
};

/* A frame that several sites have in common is a wrapper's. */
static const char *allocating_function(const struct table *frames, const struct object *object)
{
    if (object->declared_in || object->variable || !object->site_count)
        return object->owner ? NULL : object->declared_in;
    ARRAY_EACH (frame, object->site, object->site_count) {
        const struct site_frame *row =
            table_find(frames, &(struct site_frame_key){frame->function, frame->line});
        if (!row || row->objects <= (size_t)is_refaulted(object))
            return frame->function;
    }
    return object->site->function;
}

static struct group_key key_of(struct stallmap_profile *profile, const struct table *groups,
                               const struct table *frames, const struct object *object)
{
    if (object->kind == STALLMAP_OBJECT_STACK)
        return (struct group_key){.kind = GROUP_STACKS};
    const char *function = allocating_function(frames, object);
    struct group_key scratch = {GROUP_SCRATCH, function ? intern(&profile->pool, function) : NULL, NULL, 0};
    /* The lowest of a function's arrays may stay in the heap, and never be faulted in again. */
    const struct group_row *siblings = table_find(groups, &scratch);
    if (scratch.owner && (is_refaulted(object) || (siblings && siblings->extent == object->extent)))
        return scratch;
    enum pattern pattern = object->behaviour.pattern;
    if (object->owner && object->variable && !is_refaulted(object))
        return (struct group_key){GROUP_MEMBERS, intern(&profile->pool, object->owner), object->type,
                                  is_unordered(pattern)};
    return (struct group_key){GROUP_OF_ONE, object, NULL, 0};
}

static int by_object_weight(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->position, b->position);
}

static int by_group_weight(const void *left, const void *right)
{
    const struct object_group *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: by_object_weight(a->objects, b->objects);
}

static bool find_scratch(struct stallmap_profile *profile, struct table *groups, struct table *frames)
{
    VEC_EACH (object, &profile->objects) {
        for (size_t i = 0; i < (*object)->site_count && is_refaulted(*object); i++) {
            const struct frame *frame = &(*object)->site[i];
            struct site_frame *row =
                TABLE_GET(frames, &(struct site_frame_key){frame->function, frame->line});
            if (!row)
                return false;
            row->objects++;
        }
    }
    VEC_EACH (object, &profile->objects) {
        if (!is_refaulted(*object))
            continue;
        struct group_key key = key_of(profile, groups, frames, *object);
        struct group_row *row = TABLE_GET(groups, &key);
        if (!row)
            return false;
        row->extent = row->extent ?: (*object)->extent;
    }
    return true;
}

/* Arrays that each fit a cache need not fit it together. Those with too few samples for a footprint could use
 * all of their size, so the group is said to fit only if it would even then. */
static uint64_t footprint_of(const struct stallmap_profile *profile, struct object **objects, size_t count)
{
    uint64_t measured = 0, unmeasured = 0;
    bool bounded = true;
    for (size_t i = 0; i < count; i++) {
        measured += objects[i]->behaviour.footprint;
        if (!objects[i]->behaviour.footprint) {
            unmeasured += known_size(objects[i]);
            bounded &= known_size(objects[i]) > 0;
        }
    }
    if (!measured || !fits_l2(profile, measured))
        return measured;
    return bounded && fits_l2(profile, measured + unmeasured) ? measured + unmeasured : 0;
}

struct object_group group_of(const struct stallmap_profile *profile, enum group_kind kind,
                             struct object **objects, size_t count)
{
    struct object_group group = {count > 1 ? kind : GROUP_OF_ONE, .objects = objects, .count = count,
                                 .behaviour = objects[0]->behaviour};
    bool sized = true;
    for (size_t i = 0; i < count; i++) {
        group.weight += objects[i]->weight;
        group.kernel_weight += objects[i]->kernel_weight;
        group.faults += objects[i]->faults;
        group.repeated_faults += objects[i]->repeated_faults;
        group.bytes += known_size(objects[i]);
        sized &= known_size(objects[i]) > 0;
    }
    if (!sized)
        group.bytes = 0;
    if (kind != GROUP_STACKS) /* each of which is in its own thread's cache */
        group.behaviour.footprint = footprint_of(profile, objects, count);
    return group;
}

static bool add_group(struct stallmap_profile *profile, const struct group_key *key, struct object **objects,
                      size_t count)
{
    if (!count)
        return true;
    struct object **kept = arena_copy(&profile->arena, objects, count * sizeof(struct object *));
    if (!kept)
        return false;
    struct object_group group = group_of(profile, (enum group_kind)key->kind, kept, count);
    group.owner = count > 1 ? key->owner : NULL;
    return vec_push(&profile->groups, group);
}

static bool fill_groups(struct stallmap_profile *profile, struct table *groups, const struct table *frames)
{
    VEC_EACH (object, &profile->objects) {
        if (!(*object)->hottest)
            continue;
        struct group_key key = key_of(profile, groups, frames, *object);
        struct group_row *row = TABLE_GET(groups, &key);
        if (!row || !vec_push(&row->objects, *object))
            return false;
        row->weight += (*object)->weight;
    }
    TABLE_EACH (struct group_row, row, groups) {
        if (!row->objects.count)
            continue;
        vec_sort(&row->objects, by_object_weight);
        /* A dominant member gets a row of its own, or it would be hidden among the others. */
        size_t apart =
            row->key.kind == GROUP_MEMBERS && row->objects.items[0]->weight > DOMINANT * row->weight;
        if (!add_group(profile, &row->key, row->objects.items, apart) ||
            !add_group(profile, &row->key, row->objects.items + apart, row->objects.count - apart))
            return false;
    }
    return true;
}

bool group_objects(struct stallmap_profile *profile)
{
    struct table groups = TABLE_OF(struct group_row, key), frames = TABLE_OF(struct site_frame, key);
    bool fits = find_scratch(profile, &groups, &frames) && fill_groups(profile, &groups, &frames);
    TABLE_EACH (struct group_row, row, &groups)
        vec_free(&row->objects);
    table_free(&groups);
    table_free(&frames);
    vec_sort(&profile->groups, by_group_weight);
    VEC_EACH (group, &profile->groups)
        for (size_t i = 0; i < group->count; i++)
            group->objects[i]->group = group;
    return fits;
}
