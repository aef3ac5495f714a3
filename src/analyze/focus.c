/* Finds the functions, objects and threads that a user's word stands for, as when a report is narrowed. */
#include "analyze/tally.h"

#include <fnmatch.h>

/* What follows the kind's prefix; all of `text` if it has no prefix; NULL if it has another kind's. */
static const char *meant_as(const char *text, const char *kind)
{
    static const char *const kinds[] = {"function:", "object:", "thread:"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(text, kinds[i]) && text[strlen(kinds[i])] != ':')
            return strcmp(kinds[i], kind) == 0 ? text + strlen(kind) : NULL;
    return text;
}

static bool equals(const char *name, const char *wanted)
{
    return name && strcmp(name, wanted) == 0;
}

static bool is_object(const struct object *object, const char *wanted)
{
    if (equals(object->name, wanted) || equals(object->label, wanted) || equals(object->variable, wanted) ||
        (object->type && equals(object->type->name, wanted)))
        return true;
    /* "mesh" and "heights" both stand for mesh->heights. */
    return object->variable && object->owner &&
           (equals(object->variable + strnlen(object->variable, strlen(object->owner)), wanted) ||
            (starts_with(object->owner, wanted) && strchr("-.:%", object->owner[strlen(wanted)])));
}

bool focus_prepare(const struct stallmap_profile *whole, struct focus_filter *focus)
{
    const char *text = whole->options.focus, *object = meant_as(text, "object:");
    *focus = (struct focus_filter){meant_as(text, "function:"), meant_as(text, "thread:"),
                                   calloc(whole->objects.count + 1, sizeof(bool)), whole->objects.count};
    VEC_EACH (each, &whole->objects)
        if (object && focus->objects)
            focus->objects[(*each)->number] = is_object(*each, object);
    return focus->objects;
}

/* "relax" stands for solver::relax<double> and for its clones, such as relax.part.0. */
static bool is_function(const char *name, const char *wanted)
{
    for (const char *at = name; at; at = strstr(at, "::") ? strstr(at, "::") + 2 : NULL)
        if (starts_with(at, wanted) && strchr("<.( ", at[strlen(wanted)]))
            return true;
    return false;
}

bool focus_has_code(const struct focus_filter *focus, const struct location *location)
{
    if (!focus || !focus->function)
        return false;
    for (size_t i = 0; i < location->frame_count; i++)
        if (is_function(location->frames[i].function, focus->function))
            return true;
    return equals(location->inside, focus->function);
}

static bool is_thread(const struct profile_thread *thread, const char *wanted)
{
    char *end;
    return equals(thread->name, wanted) || (strtoul(wanted, &end, 10) == thread->tid && !*end);
}

bool focus_has(const struct focus_filter *focus, const struct call_path_key *path,
               const struct profile_thread *thread)
{
    const struct object *object = path->object;
    return !focus || (path->stack && path->stack->in_focus) || path->location->in_focus ||
           (object && object->number < focus->object_count && focus->objects[object->number]) ||
           (focus->thread && is_thread(thread, focus->thread));
}

static bool fits_pattern(const char *pattern, const char *name)
{
    return name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

bool object_is_meant(const struct object *object, const char *pattern)
{
    for (size_t i = 0; i < object->site_count; i++)
        if (fits_pattern(pattern, object->site[i].function))
            return true;
    return fits_pattern(pattern, object->name) || fits_pattern(pattern, object->variable) ||
           fits_pattern(pattern, object->label);
}
