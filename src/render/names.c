/* The names of data and code, fitted to a width. */
#include "analyze/layout.h"
#include "render/words.h"

/* Joins the parts by two spaces. The name keeps its room, and the type gives way. */
static struct short_text with_type(const char *type, bool type_first, const char *kind, const char *name,
                                   size_t columns)
{
    enum { TYPE_MIN = 14 };
    size_t used = text_columns(printable(name).text) + strlen(kind) + 4;
    size_t room = columns > used ? columns - used : 0;
    /* An array's length is the first thing to go. */
    struct short_text shortened;
    if (type && text_columns(type) > room && type[0] != '[' && !strchr(type, '<') && strchr(type, '[') &&
        type[strlen(type) - 1] == ']') {
        shortened = phrase("%.*s[]", (int)strcspn(type, "["), type);
        type = shortened.text;
    }
    if (!type || (room < text_columns(type) && room < TYPE_MIN))
        return phrase("%s  %s",
                      printable_within(name, MAX(columns, strlen(kind) + 12) - strlen(kind) - 2).text, kind);
    struct short_text shown = printable_within(type, room);
    return phrase("%s  %s  %s", type_first ? shown.text : name, kind, type_first ? name : shown.text);
}

/* The variable keeps its room. Its site gives way first, and then its type. */
static struct short_text variable_text(const struct object *object, size_t columns)
{
    enum { GAP = 2, PART_MIN = 12 };
    struct short_text text = printable_within(object->variable, columns);
    /* The declared type of `rows` is not that of `rows[i]`, nor of one part of a pool. */
    bool is_part = object->pool || strchr("])", object->variable[strlen(object->variable) - 1]);
    struct short_text type =
        object->type ? type_text(object) : printable(is_part ? "" : object->variable_type ?: "");
    struct short_text pool =
        phrase("in pool %s", printable_within(object->pool ? object->pool_name : "", 200).text);
    const char *parts[] = {type.text, object->pool ? pool.text : object->site_count ? object->name : ""};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t used = text_columns(text.text) + GAP, room = columns > used ? columns - used : 0;
        if (*parts[i] && room >= MIN(text_columns(printable(parts[i]).text), PART_MIN))
            text = phrase("%s  %s", text.text, printable_within(parts[i], room).text);
    }
    return text;
}

struct short_text type_text(const struct object *object)
{
    const struct type *type = object->type;
    /* Only an allocatable's own type has its rank. */
    if (type->fortran && object->variable_type &&
        starts_with(object->variable_type, phrase("%s(", type->name).text))
        return printable(object->variable_type);
    bool is_array = (object->site_count || object->variable) && !strchr(type->name, '[') && !type->element &&
                    !is_open_ended(type) && object->extent / 2 >= type->size;
    return is_array ? phrase("%s%s", printable_within(type->name, 200).text, type->fortran ? "(:)" : "[]")
                    : printable(type->name);
}

struct short_text object_text(const struct stallmap_profile *profile, const struct object *object,
                              size_t columns)
{
    const char *kind = stallmap_object_kind_name(object->kind),
               *type = object->type ? object->type->name : NULL;
    if (object->variable)
        return variable_text(object, columns);
    if (object->pool) {
        struct short_text contents =
            printable_within(type ?: "other data", MAX(columns, 32) - strlen("  in pool"));
        size_t used = text_columns(contents.text) + strlen("  in pool ");
        return columns < used + 12 ? phrase("%s  in pool", contents.text)
                                   : phrase("%s  in pool %s", contents.text,
                                            printable_within(object->pool_name, columns - used).text);
    }
    if (object->thread && profile->listed_threads > 1 && object->spread.inputs <= 1) {
        bool is_variable = object->kind == STALLMAP_OBJECT_TLS && object->type;
        struct short_text suffix = phrase("%s (thread %u)", is_variable ? "  tls" : "", object->thread->tid);
        return phrase("%s%s", printable_within(object->name, MAX(columns, 32) - strlen(suffix.text)).text,
                      suffix.text);
    }
    if (object->kind == STALLMAP_OBJECT_STACK || object->kind == STALLMAP_OBJECT_UNKNOWN ||
        (!object->named && !object->site_count))
        return printable_within(text_columns(object->label) <= columns ? object->label : object->name,
                                columns);
    return with_type(type ? type_text(object).text : NULL, object->site_count, kind, object->name, columns);
}

struct short_text source_text(const struct frame *frame)
{
    if (!frame->file)
        return NO_TEXT;
    return frame->line ? phrase("%s:%u", file_name_of(frame->file), frame->line)
                       : printable(file_name_of(frame->file));
}

struct short_text location_text(const struct location *location, size_t columns)
{
    enum { FUNCTION_MIN = 12, INSIDE_MAX = 24 };
    const struct frame *own = location->own;
    struct short_text source = source_text(own);
    /* A whole function's name and a line say more than the file does. */
    size_t beside_source = columns - MIN(columns - 4, text_columns(source.text) + 2);
    if (own->line && strstr(printable_within(own->function, beside_source).text, "..")) {
        struct short_text line = phrase(":%u", own->line);
        return phrase("%s%s", printable_within(own->function, columns - MIN(columns, strlen(line.text))).text,
                      line.text);
    }
    size_t room = MAX(columns, text_columns(source.text) + 2 + FUNCTION_MIN) - text_columns(source.text) -
                  (*source.text ? 2 : 0);
    struct short_text function = printable_within(location->own->function, room), inside = {""};
    room -= text_columns(function.text);
    if (location->inside && room >= strlen(" > memcpy"))
        inside = phrase(" > %s", printable_within(location->inside, MIN(room - 3, INSIDE_MAX)).text);
    return phrase("%s%s%s%s", function.text, inside.text, *source.text ? "  " : "", source.text);
}

struct short_text field_text(const struct field *field)
{
    return phrase("%s%s", field->typed && !field->reading->name ? member_separator(field->reading->type) : "",
                  field->name);
}

struct short_text input_text(const struct input *input)
{
    return input->rank ? phrase("rank %s", input->rank)
                       : printable(input->path ? file_name_of(input->path) : "this run");
}

static const char *member_name(const struct object *object)
{
    return object->variable + strnlen(object->variable, strlen(object->owner));
}

/* One member may get its blocks from several sites. */
static bool repeats_a_name(const struct object_group *group, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(member_name(group->objects[i]), member_name(group->objects[index])) == 0)
            return true;
    return false;
}

static bool has_one_name(const struct object_group *group)
{
    for (size_t i = 1; i < group->count; i++)
        if (strcmp(member_name(group->objects[i]), member_name(group->objects[0])) != 0)
            return false;
    return true;
}

struct short_text group_text(const struct object_group *group, size_t columns)
{
    enum { OWNER_MIN = 12 };
    if (group->kind == GROUP_OF_ONE)
        return printable_within(group->objects[0]->label, columns);
    if (group->kind == GROUP_STACKS)
        return phrase("thread stacks");
    if (group->kind == GROUP_SCRATCH) {
        struct short_text head =
            phrase("%zu %sarrays of ", group->count,
                   columns < 36 && text_columns(group->owner) + 21 > columns ? "" : "scratch ");
        size_t used = strlen(head.text) + strlen("()");
        return phrase("%s%s()", head.text,
                      printable_within(group->owner, MAX(columns, used + OWNER_MIN) - used).text);
    }
    if (has_one_name(group)) {
        struct short_text sites = phrase(" from %zu sites", group->count);
        size_t used = strlen(sites.text);
        return phrase(
            "%s%s", printable_within(group->objects[0]->variable, MAX(columns, used + OWNER_MIN) - used).text,
            sites.text);
    }
    /* Of a long owner, the end says most: "..field%". */
    const char *owner = group->owner;
    size_t taken = strlen(member_name(group->objects[0])) + strlen("..{, +10}"),
           room = MAX(columns, taken + OWNER_MIN / 2) - taken;
    for (const char *next; text_columns(owner) > room && (next = strpbrk(owner, ">.%")) && next[1];)
        owner = next + 1;
    struct short_text text = phrase("%s%s{", owner == group->owner ? "" : "..",
                                    printable_within(owner, MAX(room, OWNER_MIN)).text);
    struct short_text some = NO_TEXT;
    size_t width = MIN(columns, 200);
    for (size_t i = 0; i < group->count; i++) {
        if (repeats_a_name(group, i))
            continue;
        struct short_text counted_rest = phrase("%s, +%zu}", text.text, group->count - i);
        if (i && (!*some.text || text_columns(counted_rest.text) <= width))
            some = counted_rest;
        text = phrase("%s%s%s", text.text, i ? ", " : "",
                      printable_within(member_name(group->objects[i]), columns / 2).text);
        if (i && text_columns(text.text) >= width)
            return some;
    }
    return phrase("%s}", text.text);
}

struct short_text data_frame_text(const struct object *object)
{
    return phrase("[%s] %s", stallmap_object_kind_name(object->kind),
                  printable_within(object->label, 240).text);
}
