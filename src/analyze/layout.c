#include "analyze/layout.h"

#include <inttypes.h>

enum { SEGMENTS_MAX = 4096 };

const struct type *element_of(const struct type *type)
{
    while (type->element)
        type = type->element;
    return type;
}

const struct type *struct_of(const struct object *object)
{
    const struct type *element = object->type ? element_of(object->type) : NULL;
    return element && element->member_count ? element : NULL;
}

bool is_field_within(const struct object *object, const struct field *field, uint64_t offset, uint64_t size)
{
    return field->reading && field->reading->type == object->type && field->offset - offset < size;
}

static uint64_t member_start(const struct type_member *member)
{
    return member->offset + member->bit_offset / 8u;
}

/* UINT64_MAX for an array of unknown length. */
static uint64_t member_end(const struct type_member *member)
{
    if (member->bit_size)
        return member->offset + (member->bit_offset + member->bit_size + 7u) / 8;
    return member->type->element && !member->type->size ? UINT64_MAX : member->offset + member->type->size;
}

bool is_open_ended(const struct type *type)
{
    return !type->size ||
           (type->member_count && member_end(&type->members[type->member_count - 1]) == UINT64_MAX);
}

static bool is_empty_class(const struct type *type)
{
    return type->kind == TYPE_STRUCT && !type->member_count && type->size == 1;
}

/* std::atomic<long> is one field to its user, whatever it has inside. */
static bool is_library_wrapper(const struct type *type)
{
    return type->size <= 16 &&
           (starts_with(type->name, "std::atomic") || starts_with(type->name, "std::unique_ptr") ||
            strstr(type->name, "Atomic") || strstr(type->name, "UnsafeCell<"));
}

static bool touches(const struct type_member *member, uint64_t offset, uint64_t size)
{
    uint64_t reach = member->bit_size && size ? size : 1;
    return member_start(member) < offset + reach && offset < member_end(member) &&
           !is_empty_class(member->type);
}

/* The one member that an access means; NULL if there is none or several. */
static const struct type_member *sole_member(const struct type *type, uint64_t offset, uint64_t size)
{
    const struct type_member *any = NULL, *exact = NULL;
    size_t count = 0, exact_count = 0;
    ARRAY_EACH (member, type->members, type->member_count) {
        if (!touches(member, offset, size))
            continue;
        any = member;
        count++;
        const struct type *element = element_of(member->type);
        /* In a union, the size of the access rules out scalars of other sizes. */
        if (member->bit_size || element->kind != TYPE_SCALAR || element->size == size) {
            exact = member;
            exact_count++;
        }
    }
    /* A base class may lend its tail padding to the members after it. */
    bool lent = type->kind == TYPE_STRUCT && count > 1 && !any->bit_size && any->offset;
    return count == 1 || lent ? any : exact_count == 1 && size ? exact : NULL;
}

uint64_t offset_in_element(const struct type *type, uint64_t offset)
{
    if (!is_open_ended(type))
        offset %= type->size;
    const struct type *element = element_of(type);
    return element == type ? offset : element->size ? offset % element->size : 0;
}

uint64_t fold_offset(const struct type *type, uint64_t offset)
{
    uint64_t base = 0;
    if (!is_open_ended(type))
        offset %= type->size;
    for (const struct type_member *member; type->kind != TYPE_SCALAR;) {
        if (type->element) {
            type = type->element;
            offset = type->size ? offset % type->size : 0;
        } else if (type->kind == TYPE_STRUCT && (member = sole_member(type, offset, 0)) &&
                   !member->bit_size) {
            base += member->offset;
            offset -= member->offset;
            type = member->type;
        } else {
            break;
        }
    }
    return base + offset;
}

static void PRINTF_LIKE(2, 3) append(char text[static 256], const char *format, ...)
{
    size_t used = strlen(text);
    WITH_ARGUMENTS(format, vsnprintf(text + used, 256 - used, format, arguments));
}

const char *member_separator(const struct type *type)
{
    return type && type->fortran ? "%" : ".";
}

static void add_name(struct leaf *leaf, const char *separator, const char *name)
{
    if (!*name)
        return;
    append(leaf->name, "%s%s", *leaf->name ? separator : "", name);
    append(leaf->path, "%s%s", separator, name);
}

/* Steps into an element of an array, and in Fortran through all its dimensions, of which the outermost is
 * written last. */
static const struct type *add_indices(struct leaf *leaf, const struct type *array, uint64_t *offset)
{
    char indices[256] = "", outer[256];
    bool fortran = array->fortran;
    do {
        uint64_t size = array->element->size,
                 index = (size ? *offset / size : 0) + (uint64_t)array->first_index;
        *offset = size ? *offset % size : 0;
        memcpy(outer, indices, sizeof outer);
        snprintf(indices, sizeof indices, "%" PRId64 "%s%.200s", (int64_t)index, *outer ? "," : "", outer);
        array = array->element;
    } while (fortran && array->element);
    append(leaf->path, fortran ? "(%s)" : "[%s]", indices);
    if (*leaf->name && array->member_count && !is_library_wrapper(array))
        append(leaf->name, fortran ? "(:)" : "[]");
    return array;
}

static bool add_candidates(struct leaf *leaf, const struct type *type, uint64_t offset, uint64_t size)
{
    uint64_t start = UINT64_MAX, end = 0;
    bool listed = false;
    ARRAY_EACH (member, type->members, type->member_count) {
        if (!touches(member, offset, size))
            continue;
        add_name(leaf, listed ? "|" : ".", member->name);
        listed |= *member->name != '\0';
        start = MIN(start, member_start(member));
        end = MAX(end, MIN(member_end(member), type->size));
    }
    leaf->offset += start;
    leaf->size = end - start;
    return start < end;
}

bool leaf_at(const struct reading *reading, uint64_t offset, uint64_t size, uint64_t extent,
             struct leaf *leaf)
{
    const struct type *type = reading->type;
    leaf->name[0] = leaf->path[0] = '\0';
    leaf->offset = 0;
    leaf->size = type ? type->size : extent;
    add_name(leaf, ".", reading->name ?: "");
    if (type && !is_open_ended(type)) {
        if (offset >= type->size || extent / 2 >= type->size)
            /* The bounds of a Fortran block are not known, so this is the element's rank in memory. */
            append(leaf->path, type->fortran ? "(#%" PRIu64 ")" : "[%" PRIu64 "]",
                   offset / type->size + type->fortran);
        offset %= type->size;
    }
    while (type && type->kind != TYPE_SCALAR && !is_library_wrapper(type)) {
        if (type->element) {
            type = add_indices(leaf, type, &offset);
            continue;
        }
        const struct type_member *member = sole_member(type, offset, size);
        if (!member || member->bit_size)
            return !type->member_count || add_candidates(leaf, type, offset, size);
        add_name(leaf, member_separator(type), member->name);
        leaf->offset += member->offset;
        leaf->size = member->type->size;
        offset -= member->offset;
        type = member->type;
    }
    return true;
}

struct layout_walk {
    const struct object *object;
    struct arena *arena;
    segment_list *segments;
    uint64_t end;
    size_t visits;
};

static struct sample_sum samples_within(const struct object *object, uint64_t start, uint64_t end)
{
    struct sample_sum samples = {0};
    VEC_EACH (field, &object->fields)
        if (is_field_within(object, field, start, end - start))
            sum_add(&samples, field->samples);
    return samples;
}

static bool add_segment(struct layout_walk *walk, const char *name, const char *type, uint64_t start,
                        uint64_t end)
{
    if (start > walk->end &&
        !vec_push(walk->segments, (struct segment){.offset = walk->end, .size = start - walk->end}))
        return false;
    /* Bit-fields that share bytes form one segment. */
    if (start < walk->end && name) {
        struct segment *last = &walk->segments->items[walk->segments->count - 1];
        walk->end = MAX(walk->end, end);
        last->size = walk->end - last->offset;
        last->samples = samples_within(walk->object, last->offset, walk->end);
        return (last->name = arena_format(walk->arena, "%.200s|%s", last->name ?: "", name));
    }
    walk->end = end;
    return !name ||
           vec_push(walk->segments, (struct segment){name, type, start, end - start,
                                                     samples_within(walk->object, start, end), false});
}

static bool add_members(struct layout_walk *walk, const struct type *type, uint64_t base, const char *prefix)
{
    ARRAY_EACH (member, type->members, type->member_count) {
        uint64_t start = base + member_start(member), end = member_end(member);
        end = end == UINT64_MAX ? start + element_of(member->type)->size : base + end;
        if (start >= end || is_empty_class(member->type) || ++walk->visits > SEGMENTS_MAX)
            continue;
        const char *name = arena_format(walk->arena, "%.200s%s%s", prefix,
                                        *prefix && *member->name ? member_separator(type) : "", member->name);
        bool opened = member->type->kind == TYPE_STRUCT && member->type->member_count &&
                      !is_library_wrapper(member->type) &&
                      (!*member->name || samples_within(walk->object, start, end).count);
        if (!name || !(opened ? add_members(walk, member->type, start, name)
                              : add_segment(walk, *name ? name : "(union)", member->type->name, start, end)))
            return false;
        if (!opened && member_end(member) == UINT64_MAX)
            walk->segments->items[walk->segments->count - 1].flexible = true;
    }
    return true;
}

bool lay_out(const struct object *object, struct layout *layout)
{
    *layout = (struct layout){.element = struct_of(object)};
    struct layout_walk walk = {object, &layout->names, &layout->segments, 0, 0};
    uint64_t size = layout->element->size;
    if (!add_members(&walk, layout->element, 0, ""))
        return false;
    bool cut = walk.visits > SEGMENTS_MAX;
    return add_segment(&walk, cut ? "(more fields)" : NULL, "", cut ? walk.end : size, MAX(size, walk.end));
}

void layout_free(struct layout *layout)
{
    vec_free(&layout->segments);
    arena_free(&layout->names);
}

const struct field *hottest_field_in(const struct object *object, const struct segment *segment)
{
    VEC_EACH (field, &object->fields)
        if (segment->samples.count && is_field_within(object, field, segment->offset, segment->size))
            return field;
    return NULL;
}
