#include "render/words.h"

#include "analyze/hardware.h"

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
    if (fits_l2(profile, behaviour->footprint))
        return phrase("%s%sfits L%d", how.text, pattern ? ", " : "",
                      cache_level_for(profile, behaviour->footprint));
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
struct short_text pattern_column_text(const struct stallmap_profile *profile,
                                      const struct object_group *group)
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
    return *how.text && strlen(both.text) <= PATTERN_WIDTH_MAX ? both : source;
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
