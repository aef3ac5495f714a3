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

size_t first_telling_frame(const struct object *object)
{
    size_t first = MAX(object->name_from, 1) - 1;
    while (first + 1 < object->site_count && is_general_allocator(object->site[first].function))
        first++;
    return first;
}

struct naming {
    struct object *object;
    size_t shared_frame; /* the innermost that is not a general allocator's; others may have it too */
    size_t frame;        /* the one in its name */
    uint32_t skipped;  /* a bit for each caller that is left out of its name, since it told no sites apart */
    size_t last_frame; /* the outermost caller in its name, or `frame` */
    size_t peers;      /* how many had its name in the round before; 0 at first */
    bool with_columns;
};

/* The compiler's own function for the globals of a C++ file. */
static bool is_static_initialiser(const char *function)
{
    return starts_with(function, "__static_initialization_and_destruction") ||
           starts_with(function, "__cxx_global_var_init") || starts_with(function, "_GLOBAL__sub_I");
}

static const char *frame_name(struct stallmap_profile *profile, const struct frame *frame, bool with_column)
{
    char place[32] = "";
    if (frame->line)
        snprintf(place, sizeof place, with_column && frame->column ? ":%u:%u" : ":%u", frame->line,
                 frame->column);
    bool by_file = frame->file && is_static_initialiser(frame->function);
    return intern_format(&profile->pool, "%s%s", by_file ? basename(frame->file) : frame->function, place);
}

static bool spell_name(struct stallmap_profile *profile, const struct naming *naming)
{
    const struct frame *site = naming->object->site;
    const char *name = frame_name(profile, &site[naming->frame], naming->with_columns);
    for (size_t i = naming->frame + 1; name && i <= naming->last_frame; i++) {
        const char *caller = frame_name(profile, &site[i], naming->with_columns);
        if (!(naming->skipped >> i % 32 & 1))
            name = caller ? intern_format(&profile->pool, "%s < %s", name, caller) : NULL;
    }
    if (name && naming->frame > naming->shared_frame)
        name = intern_format(&profile->pool, "%s via %s", name, site[naming->shared_frame].function);
    return (naming->object->name = name);
}

struct namesakes {
    const char *name;
    const struct naming *first;
    size_t count;
    double weight;
    bool columns_differ, sites_differ;
};

static bool same_line(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->file == b->file && a->line == b->line;
}

static void compare_namesakes(struct namesakes *row, const struct naming *naming)
{
    const struct naming *first = row->first = row->first ?: naming;
    const struct frame *a = &first->object->site[first->last_frame],
                       *b = &naming->object->site[naming->last_frame];
    row->count++;
    row->weight += naming->object->samples.weight;
    row->sites_differ |= first->object->site != naming->object->site;
    row->columns_differ |= same_line(a, b) && a->column != b->column;
}

/* A frame that several sites share is a wrapper's, so their names move on to its callers. One that has told
 * some of them apart stays, and gets a caller after it. Sets `*changed` if any name did. */
static bool tell_apart(struct stallmap_profile *profile, struct naming *namings, size_t count, bool *changed)
{
    struct table names = TABLE_OF(struct namesakes, name);
    bool fits = true;
    for (const struct naming *naming = namings; fits && naming < namings + count; naming++) {
        struct namesakes *row = table_get(&names, &naming->object->name, NULL);
        if ((fits = row))
            compare_namesakes(row, naming);
    }
    for (struct naming *naming = namings; fits && naming < namings + count; naming++) {
        const struct namesakes *row = table_find(&names, &naming->object->name);
        /* One that has nearly all the time keeps the short name. */
        if (naming->object->name_from && naming->object->samples.weight > 0.95 * row->weight)
            continue;
        if (row->columns_differ && !naming->with_columns) {
            naming->with_columns = true;
        } else if (row->sites_differ && naming->last_frame + 1 < naming->object->site_count) {
            bool frame_stays = row->count < naming->peers || naming->last_frame > naming->frame;
            naming->frame += !frame_stays && naming->object->name_from;
            if (frame_stays && row->count == naming->peers && naming->object->name_from)
                naming->skipped |= 1u << naming->last_frame % 32;
            naming->last_frame++;
        } else {
            continue;
        }
        naming->peers = row->count;
        fits = spell_name(profile, naming);
        *changed = true;
    }
    table_free(&names);
    return fits;
}

static const char *name_without_site(struct stallmap_profile *profile, const struct object *object)
{
    const char *what = object->kind == STALLMAP_OBJECT_STACK ? "stack" : "thread-local data";
    return object->thread ? intern_format(&profile->pool, "%s of \"%s\"", what, object->thread->name)
                          : "[unknown]";
}

bool name_objects(struct stallmap_profile *profile)
{
    enum { FRAMES_IN_NAME_MAX = 16 };
    AUTO_FREE struct naming *namings = calloc(profile->objects.count + 1, sizeof *namings);
    if (!namings)
        return false;
    size_t count = 0;
    VEC_EACH (each, &profile->objects) {
        struct object *object = *each;
        if (object->name)
            continue;
        if (!(object->name = object->site_count ? "" : name_without_site(profile, object)))
            return false;
        if (!object->site_count || (object->pool && object->pool != object))
            continue;
        size_t first = first_telling_frame(object);
        namings[count] =
            (struct naming){.object = object, .shared_frame = first, .frame = first, .last_frame = first};
        if (!spell_name(profile, &namings[count++]))
            return false;
    }
    bool changed = true;
    for (int round = 0; changed && round < FRAMES_IN_NAME_MAX; round++) {
        changed = false;
        if (!tell_apart(profile, namings, count, &changed))
            return false;
    }
    VEC_EACH (each, &profile->objects)
        if ((*each)->pool)
            (*each)->name = (*each)->pool->name;
    return true;
}
