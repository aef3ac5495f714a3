/* Names the objects that have no symbol: heap sites and threads' own data. */
#include "analyze/tally.h"

#include <fnmatch.h>
#include <inttypes.h>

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

size_t first_telling_frame(const struct object *object)
{
    size_t first = 0;
    while (first + 1 < object->site_count && is_general_allocator(object->site[first].function))
        first++;
    return first;
}

struct naming {
    struct object *object;
    size_t first_frame, end_frame; /* those in its name */
    bool with_columns;
};

static bool spell_name(struct stallmap_profile *profile, const struct naming *naming)
{
    const char *name = "";
    for (size_t i = naming->first_frame; name && i < naming->end_frame; i++) {
        const struct frame *frame = &naming->object->site[i];
        char place[32] = "";
        if (frame->line)
            snprintf(place, sizeof place, naming->with_columns && frame->column ? ":%u:%u" : ":%u",
                     frame->line, frame->column);
        name = intern_format(&profile->pool, "%s%s%s%s", name, *name ? " < " : "", frame->function, place);
    }
    return (naming->object->name = name);
}

struct namesakes {
    const char *name;
    const struct naming *first;
    bool columns_differ, sites_differ;
};

static bool differs_by_column(const struct naming *a, const struct naming *b)
{
    for (size_t i = 0; a->first_frame + i < a->end_frame && b->first_frame + i < b->end_frame; i++) {
        const struct frame *own = &a->object->site[a->first_frame + i];
        const struct frame *other = &b->object->site[b->first_frame + i];
        if (own->file == other->file && own->column != other->column)
            return true;
    }
    return false;
}

/* Adds columns, or else one more caller, to each name that several sites share. Sets `*changed` if it did. */
static bool tell_apart(struct stallmap_profile *profile, struct naming *namings, size_t count, bool *changed)
{
    struct table names = TABLE_OF(struct namesakes, name);
    bool fits = true;
    for (const struct naming *naming = namings; naming < namings + count; naming++) {
        struct namesakes *row = table_get(&names, &naming->object->name, NULL);
        if (!(fits = row))
            break;
        row->first = row->first ? row->first : naming;
        row->sites_differ |= row->first->object->site != naming->object->site;
        row->columns_differ |= differs_by_column(row->first, naming);
    }
    for (struct naming *naming = namings; fits && naming < namings + count; naming++) {
        const struct namesakes *row = table_find(&names, &naming->object->name);
        if (row->columns_differ && !naming->with_columns)
            naming->with_columns = true;
        else if (row->sites_differ && naming->end_frame < naming->object->site_count)
            naming->end_frame++;
        else
            continue;
        fits = spell_name(profile, naming);
        *changed = true;
    }
    table_free(&names);
    return fits;
}

static const char *plain_name(struct stallmap_profile *profile, const struct object *object)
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
        size_t first = first_telling_frame(object);
        if (!object->site_count)
            continue;
        namings[count] = (struct naming){object, first, first + 1, false};
        if (!spell_name(profile, &namings[count++]))
            return false;
    }
    bool changed = true;
    for (int round = 0; changed && round < FRAMES_IN_NAME_MAX; round++) {
        changed = false;
        if (!tell_apart(profile, namings, count, &changed))
            return false;
    }
    return true;
}

struct short_text side_text(const struct side *side)
{
    struct short_text name = printable_within(side->object->name, 60), result;
    char text[512];
    if (side->path)
        snprintf(text, sizeof text, "%s%s", name.text, side->path);
    else if (side->object->kind == STALLMAP_OBJECT_GLOBAL && side->object->extent == side->size)
        snprintf(text, sizeof text, "%s", name.text);
    else
        snprintf(text, sizeof text, "%s+%" PRIu64, name.text,
                 side->offset ? side->offset : side->line_offset * !side->object->extent);
    stallmap_printable(text, result.text, sizeof result.text);
    return result;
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
