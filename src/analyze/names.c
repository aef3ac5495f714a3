/* Names the objects that have no symbol: heap sites and threads' own data. */
#include "analyze/tally.h"

const char *stallmap_object_kind_name(enum stallmap_object_kind kind)
{
    static const char *const names[] = {"unknown", "heap", "global", "stack", "tls", "mapping"};
    return kind < COUNT_OF(names) ? names[kind] : NULL;
}

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), size = strlen(ending);
    return length >= size && strcasecmp(text + length - size, ending) == 0;
}

/* xmalloc says nothing about a block. */
static bool is_general_allocator(const char *function)
{
    static const char *const words[] = {"malloc", "calloc", "realloc", "memalign", "strdup", "zalloc"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasestr(function, words[i]))
            return true;
    return ends_with(function, "_alloc") || ends_with(function, "::allocate") ||
           strcmp(function, "xalloc") == 0;
}

static const char *frame_name(struct stallmap_profile *profile, const char *inner, const struct frame *frame)
{
    const char *joint = *inner ? " < " : "";
    return frame->line
               ? intern_format(&profile->pool, "%s%s%s:%u", inner, joint, frame->function, frame->line)
               : intern_format(&profile->pool, "%s%s%s", inner, joint, frame->function);
}

struct naming {
    struct object *object;
    size_t next_frame;
};

struct name_count {
    const char *name;
    size_t count;
};

/* Adds one more caller to each name that several sites share. Sets `*changed` if it did. */
static bool tell_apart(struct stallmap_profile *profile, struct naming *namings, size_t count, bool *changed)
{
    struct table names = TABLE_OF(struct name_count, name);
    bool fits = true;
    for (size_t i = 0; fits && i < count; i++) {
        struct name_count *row = table_get(&names, &namings[i].object->name, NULL);
        if ((fits = row))
            row->count++;
    }
    for (struct naming *naming = namings; fits && naming < namings + count; naming++) {
        struct object *object = naming->object;
        const struct name_count *row = table_find(&names, &object->name);
        if (naming->next_frame < object->site_count && (row->count > 1 || !*object->name)) {
            fits = (object->name = frame_name(profile, object->name, &object->site[naming->next_frame++]));
            *changed = true;
        }
    }
    table_free(&names);
    return fits;
}

const char *plain_name(struct stallmap_profile *profile, const struct object *object)
{
    if (object->site_count)
        return intern(&profile->pool, "");
    if (!object->thread)
        return "[unknown]";
    return intern_format(&profile->pool, "%s of \"%s\"",
                         object->kind == STALLMAP_OBJECT_STACK ? "stack" : "thread-local data",
                         object->thread->name);
}

bool name_objects(struct stallmap_profile *profile)
{
    enum { FRAMES_IN_NAME_MAX = 8 };
    AUTO_FREE struct naming *namings = calloc(profile->objects.count + 1, sizeof *namings);
    if (!namings)
        return false;
    size_t count = 0;
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        if (object->name)
            continue;
        if (!(object->name = plain_name(profile, object)))
            return false;
        size_t first = 0;
        while (first + 1 < object->site_count && is_general_allocator(object->site[first].function))
            first++;
        if (object->site_count)
            namings[count++] = (struct naming){object, first};
    }
    bool changed = true;
    for (int round = 0; changed && round < FRAMES_IN_NAME_MAX; round++) {
        changed = false;
        if (!tell_apart(profile, namings, count, &changed))
            return false;
    }
    return true;
}
