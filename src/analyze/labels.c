/* What reports call each object, and the bytes of it that a thread touched. */
#include "analyze/tally.h"

#include <inttypes.h>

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

struct short_text side_text(const struct side *side)
{
    const struct object *object = side->object;
    struct short_text name = printable_within(object->variable ?: object->name, 60),
                      block = side->block ? phrase(" in block %" PRIu32, side->block) : NO_TEXT;
    const char *star = object->variable && object->variable_type ? strrchr(object->variable_type, '*') : NULL;
    if (side->path && side->path[0] == '.' && star && !star[1])
        return phrase("%s->%s%s", name.text, side->path + 1, block.text);
    if (side->path)
        return phrase("%s%s%s", name.text, side->path, block.text);
    if (object->kind == STALLMAP_OBJECT_GLOBAL && object->extent == side->size)
        return name;
    uint64_t offset = side->offset || object->extent ? side->offset : side->line_offset;
    return phrase("%s+%" PRIu64 "%s", name.text, offset, block.text);
}
