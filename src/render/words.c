#include "render/words.h"

#include "analyze/hardware.h"
#include "analyze/layout.h"
#include "base/sheet.h"

#include <inttypes.h>
struct short_text counted(uint64_t count, const char *noun)
{
    return phrase("%s %s%s", count_text(count).text, noun, count == 1 ? "" : "s");
}

struct short_text speed_text(double bytes_per_second)
{
    double gigabytes = bytes_per_second / 1e9;
    return gigabytes < 0.95 ? phrase("%.0f MB/s", gigabytes * 1000)
                            : phrase("%.*f GB/s", gigabytes < 9.95, gigabytes);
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

struct short_text behaviour_text(const struct stallmap_profile *profile, const struct behaviour *behaviour)
{
    const char *pattern = pattern_name(behaviour->pattern);
    struct short_text how = behaviour->pattern == PATTERN_STRIDED
                                ? phrase("stride %" PRIu64, behaviour->stride)
                                : phrase("%s", pattern ?: "");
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

struct short_text data_source_text(const struct hardware_sums *sums)
{
    struct data_source source = sums ? data_source_of(sums) : (struct data_source){.latency = NAN};
    struct short_text where = phrase("%s", source.level ? stallmap_level_name(source.level) : "");
    if (source.level && source.share < 0.5)
        where = phrase("%s %s", percent_text(source.share).text, where.text);
    return source.latency >= 1
               ? phrase("%s%s%.0f cycles", where.text, source.level ? ", " : "", source.latency)
               : where;
}

/* What hardware measured says more than a footprint. */
struct short_text character_text(const struct stallmap_profile *profile, const struct object_group *group)
{
    const struct object *object = group->objects[0];
    const struct behaviour *behaviour = &group->behaviour;
    enum stallmap_level level = data_source_of(&object->hardware).level;
    struct short_text source = data_source_text(&object->hardware),
                      how = behaviour_text(profile,
                                           &(struct behaviour){behaviour->pattern, behaviour->stride, 0});
    if (only_hits(profile, &object->hardware, behaviour))
        return phrase("%s hits: not a cache problem", stallmap_level_name(level));
    if (object->bytes_per_second > 0 && level <= STALLMAP_LEVEL_L2)
        return phrase("%s, %s", how.text, speed_text(object->bytes_per_second).text);
    if (!*source.text)
        return behaviour_text(profile, behaviour);
    struct short_text both = phrase("%s, %s", how.text, source.text);
    return *how.text && strlen(both.text) <= CHARACTER_WIDTH_MAX ? both : source;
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
    struct short_text source = source_text(location->own);
    /* A whole function's name and a line say more than the file does. */
    const struct frame *own = location->own;
    struct short_text line = phrase(":%u", own->line),
                      plain = printable_within(own->function, columns - MIN(columns, strlen(line.text)));
    if (own->line &&
        strstr(
            printable_within(own->function, columns - MIN(columns - 4, text_columns(source.text) + 2)).text,
            ".."))
        return phrase("%s%s", plain.text, line.text);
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

const char *stallmap_view_name(enum stallmap_view view)
{
    static const char *const names[] = {"object", "field",   "sharing", "code",  "thread", "line",   "node",
                                        "level",  "latency", "tlb",     "fetch", "rank",   "sample", "stack"};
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
           : profile->time.by_latency                           ? "latency"
           : profile->primary->unit == STALLMAP_UNIT_OPERATIONS ? "operations"
                                                                : "events";
}

struct short_text input_text(const struct input *input)
{
    return input->rank ? phrase("rank %s", input->rank)
                       : printable(input->path ? file_name_of(input->path) : "this run");
}

const char *time_part_name(enum time_part part)
{
    static const char *const names[TIME_PARTS] = {"data",     "page_faults", "kernel",   "allocator",
                                                  "spinning", "compute",     "profiler", "unknown"};
    return names[part];
}

const char *group_kind_name(enum group_kind kind)
{
    static const char *const names[] = {"object", "members", "scratch", "stacks"};
    return names[kind];
}

static const char *member_name(const struct object *object)
{
    return object->variable + strnlen(object->variable, strlen(object->owner));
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
        return phrase("%s%s()", head.text,
                      printable_within(group->owner, MAX(columns, strlen(head.text) + 2 + OWNER_MIN) -
                                                         strlen(head.text) - 2)
                          .text);
    }
    /* Of a long owner, the end says most: "..field%". */
    const char *owner = group->owner;
    size_t taken = strlen(member_name(group->objects[0])) + strlen("..{, +10}"),
           room = MAX(columns, taken + OWNER_MIN / 2) - taken;
    for (const char *next; text_columns(owner) > room && (next = strpbrk(owner, ">.%")) && next[1];)
        owner = next + 1;
    struct short_text text = phrase("%s%s{", owner == group->owner ? "" : "..",
                                    printable_within(owner, MAX(room, OWNER_MIN)).text);
    for (size_t i = 0; i < group->count; i++) {
        const struct object *object = group->objects[i];
        struct short_text longer = phrase("%s%s%s", text.text, i ? ", " : "",
                                          printable_within(member_name(object), columns / 2).text);
        if (i &&
            text_columns(longer.text) + strlen(i + 1 < group->count ? ", +10}" : "}") > MIN(columns, 200))
            return phrase("%s, +%zu}", text.text, group->count - i);
        text = longer;
    }
    return phrase("%s}", text.text);
}

struct short_text blocks_text(const struct object_group *group)
{
    uint64_t bytes = group->bytes, blocks = 0, each = group->objects[0]->extent;
    for (size_t i = 0; i < group->count; i++)
        blocks += MAX(group->objects[i]->blocks, 1);
    if (!bytes)
        return NO_TEXT;
    return blocks > 1 && blocks < 100 &&
                   fabs((double)bytes / (double)blocks - (double)each) < 0.02 * (double)each
               ? phrase("%" PRIu64 "×%s", blocks, size_text(each).text)
               : size_text(bytes);
}

struct short_text kernel_work_text(const struct stallmap_profile *profile, const struct object_group *group)
{
    double kernel = group->kernel_weight, faulting = 0, bytes = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct object *object = group->objects[i];

        faulting += object->fault_weight + object->release_weight;

        bytes += (double)MAX(object->allocated_bytes, object->extent);
    }
    const struct object *first = group->objects[0];
    double times = (double)group->faults * (double)profile->run.page_size / fmax(bytes, 1) /
                   (double)profile->inputs.count;
    if (kernel * 2 < group->weight && !(is_refaulted(first) && faulting * 4 > group->weight))
        return NO_TEXT;
    if (faulting * 2 < kernel)
        return phrase("filled by the kernel");
    if (!is_refaulted(first))
        return phrase(first->faults ? "faulted in once" : "page faults");
    return times >= 2 && first->allocated_bytes
               ? phrase("faulted in %s times", count_text((uint64_t)round(times)).text)
               : phrase("faulted in again");
}

const char *part_marker(const struct call_path *path)
{
    static const char *const markers[TIME_PARTS] = {"[unknown]",   "[page fault]", "[kernel]",
                                                    "[allocator]", "[spinning]",   "[no memory access]",
                                                    "[stallmap]",  "[unknown]"};
    return path->key.part == TIME_DATA && path->key.object ? NULL : markers[path->key.part];
}

struct short_text data_frame_text(const struct object *object)
{
    return phrase("[%s] %s", stallmap_object_kind_name(object->kind),
                  printable_within(object->label, 240).text);
}
