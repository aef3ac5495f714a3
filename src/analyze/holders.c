/* The variables that hold heap objects, and what reports call each object. */
#include "analyze/tally.h"

static struct object *defined_object(const struct stallmap_profile *profile, uint32_t id)
{
    const struct definitions *defined = &profile->tally->defined;
    return id && id <= defined->objects.count ? defined->objects.items[id - 1] : NULL;
}

static bool set_text(struct stallmap_profile *profile, const char **member, const char *text)
{
    return !(*member = text && *text ? text : NULL) || (*member = intern(&profile->pool, text));
}

bool holders_take(struct stallmap_profile *profile, const struct holder_entry *entry)
{
    struct object *object = defined_object(profile, entry->object);
    bool has_owner = entry->variable && entry->owner && starts_with(entry->variable, entry->owner);
    return !object || (set_text(profile, &object->variable, entry->variable) &&
                       set_text(profile, &object->owner, has_owner ? entry->owner : NULL) &&
                       set_text(profile, &object->declared_in, entry->declared_in) &&
                       set_text(profile, &object->variable_type, entry->type));
}

void holders_take_allocated(struct stallmap_profile *profile, const struct allocated_entry *entry)
{
    struct object *object = defined_object(profile, entry->object);
    if (object && entry->bytes >= object->allocated_bytes) {
        object->allocated_bytes = entry->bytes;
        object->blocks = entry->blocks;
    }
}

struct label_use {
    const char *label;
    size_t count;
};

/* A site's name goes outwards only until it differs from all others. */
static const char *outermost_part(const char *name)
{
    for (const char *next; (next = strstr(name, " < "));)
        name = next + strlen(" < ");
    return name;
}

/* One element holds one block. A site that has several gives each to that element only at first. */
static bool widen_index(struct stallmap_profile *profile, struct object *object)
{
    const char *index = object->variable && object->blocks > 1 ? strrchr(object->variable, '[') : NULL;
    size_t digits = index ? strspn(index + 1, "0123456789") : 0;
    if (!digits || strcmp(index + 1 + digits, "]") != 0)
        return true;
    return (object->variable =
                intern_format(&profile->pool, "%.*s[i]", (int)(index - object->variable), object->variable));
}

/* Where sampled objects share a variable's name, each gets its site after that. */
bool label_objects(struct stallmap_profile *profile)
{
    struct table uses = TABLE_OF(struct label_use, label);
    bool fits = true;
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        fits = fits && widen_index(profile, object);
        object->label = object->variable ?: object->name;
        struct label_use *use = fits ? table_get(&uses, &object->label, NULL) : NULL;
        if ((fits = use))
            use->count += object->samples.count > 0;
    }
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        const struct label_use *use = table_find(&uses, &object->label);
        if (fits && object->variable && use->count > (object->samples.count > 0))
            fits = (object->label = intern_format(&profile->pool, "%s from %s", object->variable,
                                                  outermost_part(object->name)));
    }
    table_free(&uses);
    return fits;
}
