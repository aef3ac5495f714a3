#include "render/words.h"

#include "analyze/layout.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

struct short_text phrase(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return printable(text);
}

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

struct short_text type_text(const struct object *object)
{
    const struct type *type = object->type;
    bool is_array = object->site_count && !strchr(type->name, '[') && !is_open_ended(type) &&
                    object->extent / 2 >= type->size;
    return is_array ? phrase("%s[]", printable_within(type->name, 200).text) : printable(type->name);
}

struct short_text object_text(const struct stallmap_profile *profile, const struct object *object,
                              size_t columns)
{
    const char *kind = stallmap_object_kind_name(object->kind),
               *type = object->type ? object->type->name : NULL;
    if (object->thread && profile->sampled_threads > 1 && object->spread.inputs <= 1) {
        bool is_variable = object->kind == STALLMAP_OBJECT_TLS && object->type;
        struct short_text suffix = phrase("%s (thread %u)", is_variable ? "  tls" : "", object->thread->tid);
        return phrase("%s%s", printable_within(object->name, MAX(columns, 32) - strlen(suffix.text)).text,
                      suffix.text);
    }
    if (object->kind == STALLMAP_OBJECT_STACK || object->kind == STALLMAP_OBJECT_UNKNOWN ||
        (!object->named && !object->site_count))
        return printable_within(object->name, columns);
    return with_type(type ? type_text(object).text : NULL, object->site_count, kind, object->name, columns);
}

struct short_text behaviour_text(const struct stallmap_profile *profile, const struct behaviour *behaviour)
{
    const char *pattern = pattern_name(behaviour->pattern);
    struct short_text how = behaviour->pattern == PATTERN_STRIDED
                                ? phrase("stride %" PRIu64, behaviour->stride)
                                : phrase("%s", pattern ? pattern : "");
    if (!behaviour->footprint)
        return how;
    if (behaviour->footprint <= profile->run.line_size)
        return phrase("one line");
    int level = cache_level_for(profile, behaviour->footprint);
    if (level == 1 || level == 2)
        return phrase("%s%sfits L%d", how.text, pattern ? ", " : "", level);
    /* A long stride leaves no room for the word. */
    const char *joint = !pattern ? "over " : behaviour->stride >= 1000 ? ", " : " over ";
    return phrase("%s%s%s", how.text, joint, size_text(behaviour->footprint).text);
}

struct short_text source_text(const struct frame *frame)
{
    if (!frame->file)
        return phrase("%s", "");
    return frame->line ? phrase("%s:%u", file_name_of(frame->file), frame->line)
                       : printable(file_name_of(frame->file));
}

struct short_text location_text(const struct location *location, size_t columns)
{
    enum { FUNCTION_MIN = 12, INSIDE_MAX = 24 };
    struct short_text source = source_text(location->own);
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
    return phrase("%s%s", field->typed && !field->reading->name ? "." : "", field->name);
}

double huge_page_share(const struct object *object)
{
    return object->resident_bytes ? (double)object->huge_bytes / (double)object->resident_bytes : NAN;
}

double mean_latency(const struct object *object)
{
    return object->hardware.with_latency
               ? (double)object->hardware.latency / (double)object->hardware.with_latency
               : NAN;
}

bool is_approximate(const struct stallmap_profile *profile, const struct object *object)
{
    return samples_time(profile) && fraction_of(object->samples, object->writes) > 0.5;
}

const char *stallmap_view_name(enum stallmap_view view)
{
    static const char *const names[] = {"object", "field",   "sharing", "code",  "thread", "line",  "node",
                                        "level",  "latency", "tlb",     "fetch", "rank",   "sample"};
    return view < COUNT_OF(names) ? names[view] : NULL;
}

const char *finding_name(enum finding finding)
{
    static const char *const names[FINDINGS] = {"no access", "in doubt", "overwritten",
                                                "base only", "exact",    "no address"};
    return names[finding < FINDINGS ? finding : FINDING_NO_ADDRESS];
}

const char *share_title(const struct stallmap_profile *profile)
{
    return samples_time(profile) ? "time" : "share";
}

const char *share_noun(const struct stallmap_profile *profile)
{
    return samples_time(profile)                                ? "time"
           : profile->primary->unit == STALLMAP_UNIT_OPERATIONS ? "operations"
                                                                : "events";
}

struct short_text input_text(const struct input *input)
{
    return input->rank ? phrase("rank %s", input->rank)
                       : printable(input->path ? file_name_of(input->path) : "this run");
}
