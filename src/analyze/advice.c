/* Says what to change, where the evidence supports it. */
#include "analyze/advice.h"

#include "analyze/layout.h"
#include "analyze/tally.h"
#include "binary/names.h"

#include <inttypes.h>

enum {
    SAMPLES_MIN = 10,
    HOT_FIELDS_MAX = 8,
    LINES_MAX = 64, /* of a struct whose fields are worth moving */
};
#define SHARE_MIN 0.01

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

int cache_level_for(const struct stallmap_profile *profile, uint64_t bytes)
{
    const uint64_t *sizes = profile->run.cache_sizes;
    int level = 1;
    while (level <= 3 && bytes > sizes[level - 1])
        level++;
    return sizes[0] ? level : 0;
}

static bool matters(const struct stallmap_profile *profile, uint64_t samples)
{
    return samples >= SAMPLES_MIN && share_of(profile, samples) >= SHARE_MIN;
}

static bool add(struct stallmap_profile *profile, struct advice advice)
{
    return advice.evidence && advice.remedy && vec_push(&profile->advice, advice);
}

static const char *verb(const struct side *side)
{
    return side->write ? "writes" : "reads";
}

/* The hottest access of another thread that conflicts with `first`. */
static const struct side *opposite(const struct contended_line *line, const struct side *first)
{
    const struct side *any = NULL;
    for (const struct side *side = line->sides; side < line->sides + line->side_count; side++) {
        bool same_bytes = side->line_offset < first->line_offset + MAX(first->size, 1u) &&
                          first->line_offset < side->line_offset + MAX(side->size, 1u);
        if (side->thread == first->thread || same_bytes == line->is_false)
            continue;
        if (side->write || first->write)
            return side;
        any = any ? any : side;
    }
    return any && !line->hitm ? NULL : any;
}

static const char *padding_remedy(struct stallmap_profile *profile, const struct side *a,
                                  const struct side *b)
{
    uint64_t size = profile->run.line_size;
    if (a->object != b->object || a->offset - a->line_offset != b->offset - b->line_offset)
        return arena_format(&profile->arena, "Align each to %" PRIu64 " bytes.", size);
    if (a->path && b->path && a->field == b->field)
        return arena_format(&profile->arena, "Pad each element to %" PRIu64 " bytes.", size);
    return arena_format(&profile->arena, "Put them %" PRIu64 " bytes apart.", size);
}

static bool advise_on_line(struct stallmap_profile *profile, const struct contended_line *line,
                           uint64_t samples)
{
    const struct side *a = line->sides, *b = NULL;
    while (a < line->sides + line->side_count && !(b = opposite(line, a)))
        a++;
    if (!b)
        return true;
    char others[48] = "";
    if (line->thread_count > 2)
        snprintf(others, sizeof others, ", among %zu threads", line->thread_count);
    struct advice advice = {line->is_false ? "false-sharing" : "true-sharing", a->object, samples, NULL,
                            NULL};
    double percent = 100 * share_of(profile, samples);
    if (!line->is_false) {
        advice.evidence = arena_format(
            &profile->arena, "True sharing, %.0f%% of time: thread %u %s and thread %u %s %s%s.", percent,
            a->thread->tid, verb(a), b->thread->tid, verb(b), side_text(a).text, others);
        advice.remedy = "Padding will not help: give each thread its own, or touch it less often.";
        return add(profile, advice);
    }
    if (b->line_offset < a->line_offset) {
        const struct side *earlier = b;
        b = a;
        a = earlier;
    }
    advice.evidence = arena_format(
        &profile->arena,
        "False sharing, %.0f%% of time: %s (thread %u %s) and %s (thread %u %s) share a line%s.", percent,
        side_text(a).text, a->thread->tid, verb(a), side_text(b).text, b->thread->tid, verb(b), others);
    advice.remedy = padding_remedy(profile, a, b);
    return add(profile, advice);
}

/* An array's lines, or one line in many ranks, are one problem: the hottest speaks for them all. */
static bool advise_on_sharing(struct stallmap_profile *profile)
{
    struct problem {
        struct {
            const struct object *object;
            const char *field;
            uint64_t is_false;
        } key;
        const struct contended_line *hottest;
        uint64_t samples;
    };
    struct table problems = TABLE_OF(struct problem, key);
    bool fits = true;
    VEC_EACH (line, &profile->contended) {
        struct problem *problem = table_get(
            &problems, &(struct problem){.key = {line->sides->object, line->sides->field, line->is_false}},
            NULL);
        if (!(fits = problem))
            break;
        problem->hottest = problem->hottest ? problem->hottest : line;
        problem->samples += line->samples;
    }
    TABLE_EACH (struct problem, problem, &problems)
        fits = fits && (share_of(profile, problem->samples) < SHARE_MIN ||
                        advise_on_line(profile, problem->hottest, problem->samples));
    table_free(&problems);
    return fits;
}

static bool advise_on_field_order(struct stallmap_profile *profile, const struct object *object)
{
    const struct type *element = object->type ? element_of(object->type) : NULL;
    uint64_t line_size = profile->run.line_size, lines = 0, bytes = 0, samples = 0;
    if (!element || element->kind != TYPE_STRUCT || element->size <= line_size ||
        element->size > LINES_MAX * line_size || is_library_code(element->name, NULL))
        return true;
    const struct field *first = NULL, *apart = NULL;
    size_t hot = 0;
    VEC_EACH (field, &object->fields) {
        if (!field->typed || field->reading->type != object->type || field->offset >= element->size ||
            (field->samples - field->writes) * 20 < object->samples)
            continue;
        hot++;
        bytes += field->size;
        samples += field->samples;
        lines |= UINT64_C(1) << field->offset / line_size;
        first = first ? first : field;
        if (!apart && field->offset / line_size != first->offset / line_size)
            apart = field;
    }
    uint64_t touched = (uint64_t)__builtin_popcountll(lines), needed = howmany(bytes, line_size);
    if (!apart || hot > HOT_FIELDS_MAX || needed >= touched || !matters(profile, samples))
        return true;
    const struct field *lower = first->offset < apart->offset ? first : apart,
                       *upper = lower == first ? apart : first;
    return add(
        profile,
        (struct advice){"field-order", object, samples,
                        arena_format(&profile->arena,
                                     "%s uses %" PRIu64 " of its %" PRIu64 " bytes, on %" PRIu64 " lines.",
                                     printable_within(element->name, 60).text, bytes, element->size, touched),
                        arena_format(&profile->arena, "Placing .%s beside .%s%s would touch %" PRIu64 ".",
                                     printable(lower->name).text, printable(upper->name).text,
                                     hot > 2 ? " and the other hot fields" : "", needed)});
}

static bool advise_on_pattern(struct stallmap_profile *profile, const struct object *object)
{
    const struct behaviour *behaviour = &object->behaviour;
    const struct use *hottest = NULL;
    uint64_t samples = 0, line_size = profile->run.line_size;
    for (const struct use *use = object->uses; use < object->uses + object->use_count; use++) {
        if (use->behaviour.pattern != behaviour->pattern)
            continue;
        hottest = hottest ? hottest : use;
        samples += use->samples - use->writes;
    }
    if (!hottest || !matters(profile, samples))
        return true;
    struct short_text name = printable_within(object->name, 60),
                      function = printable_within(hottest->key.location->own->function, 60);
    if (behaviour->pattern == PATTERN_CHASE && behaviour->stride)
        return add(profile,
                   (struct advice){"pointer-chase", object, samples,
                                   arena_format(&profile->arena,
                                                "%s follows pointers through %s, whose nodes lie in "
                                                "order, %" PRIu64 " bytes apart.",
                                                function.text, name.text, behaviour->stride),
                                   "Index them as an array, so that no load waits for the one before."});
    if (behaviour->pattern == PATTERN_CHASE)
        return add(
            profile,
            (struct advice){
                "pointer-chase", object, samples,
                arena_format(&profile->arena,
                             "%s chases pointers through %s of %s, so each miss waits for the one before.",
                             function.text, size_text(behaviour->footprint).text, name.text),
                "Keep the nodes in visiting order, or walk several at once."});
    /* Several fields of an element may be read, each with the element's size as its stride. */
    uint64_t used = 0;
    VEC_EACH (field, &object->fields)
        used += field->samples * 20 >= object->samples ? field->size : 0;
    used = MAX(used, hottest->size);
    if (behaviour->pattern != PATTERN_STRIDED || behaviour->stride < line_size || !used ||
        used * 4 > line_size)
        return true;
    return add(profile,
               (struct advice){"stride", object, samples,
                               arena_format(&profile->arena,
                                            "%s steps through %s by %" PRIu64 " bytes, and waits for %" PRIu64
                                            " of each line's %" PRIu64 ".",
                                            function.text, name.text, behaviour->stride, used, line_size),
                               "Swap the loops, or keep those bytes in an array of their own."});
}

static bool is_memory_only(const struct stallmap_profile *profile, uint32_t node)
{
    for (size_t i = 0; i < profile->run.node_count; i++)
        if (profile->run.nodes[i].id == node)
            return !*profile->run.nodes[i].cpus;
    return false;
}

/* A loop that fills structs faults at whichever of its stores crosses into a new page. */
static uint64_t faults_of_thread(const struct stallmap_profile *profile, const struct first_touch *touch)
{
    uint64_t faults = 0;
    TABLE_EACH (struct first_touch, other, &profile->first_touches)
        if (other->key.object == touch->key.object && other->key.thread == touch->key.thread)
            faults += other->faults;
    return faults;
}

static bool advise_on_nodes(struct stallmap_profile *profile, const struct object *object)
{
    uint64_t samples = object->with_node ? (uint64_t)(remote_share(object) * (double)object->samples) : 0;
    if (object->with_node < SAMPLES_MIN || remote_share(object) < 0.25 || !matters(profile, samples))
        return true;
    const struct node_route *busiest = NULL;
    TABLE_EACH (struct node_route, route, &profile->routes)
        if (route->key.object == object && route->key.from != route->key.to &&
            (!busiest || route->samples > busiest->samples))
            busiest = route;
    if (!busiest)
        return true;
    uint64_t from_there = 0, held_there = 0;
    TABLE_EACH (struct node_route, route, &profile->routes) {
        from_there +=
            route->key.object == object && route->key.from == busiest->key.from ? route->samples : 0;
        held_there += route->key.object == object && route->key.to == busiest->key.to ? route->samples : 0;
    }
    const struct first_touch *touch = object->first_touch;
    const char *remedy = "Interleave it across the nodes, or give each node a copy.";
    if (from_there * 10 >= object->with_node * 9)
        remedy = arena_format(&profile->arena, "Node %u does the reading: bind it there.", busiest->key.from);
    else if (held_there * 10 >= object->with_node * 9 && touch && !is_memory_only(profile, busiest->key.to) &&
             faults_of_thread(profile, touch) * 10 >= object->first_touch_faults * 9)
        remedy = arena_format(
            &profile->arena,
            "Thread %u placed it all on node %u in %s: initialise it in parallel, or interleave it.",
            touch->key.thread->tid, busiest->key.to,
            printable_within(touch->key.location->own->function, 60).text);
    return add(profile,
               (struct advice){
                   "remote", object, samples,
                   arena_format(
                       &profile->arena, "%s is %.0f%% remote, mostly node %u reading %snode %u.",
                       printable_within(object->name, 60).text, 100 * remote_share(object), busiest->key.from,
                       is_memory_only(profile, busiest->key.to) ? "memory-only " : "", busiest->key.to),
                   remedy});
}

static int by_cost(const void *a, const void *b)
{
    return COMPARE(((const struct advice *)b)->samples, ((const struct advice *)a)->samples);
}

bool give_advice(struct stallmap_profile *profile)
{
    USE_C_LOCALE();
    if (!advise_on_sharing(profile))
        return false;
    for (size_t i = 0; i < profile->sampled_objects && matters(profile, profile->objects.items[i]->samples);
         i++) {
        const struct object *object = profile->objects.items[i];
        /* Time at data that stays in L1 or L2 is not a miss, so no layout would save it. */
        bool misses = cache_level_for(profile, object->behaviour.footprint) > 2;
        if (!advise_on_nodes(profile, object) ||
            (misses && !(advise_on_field_order(profile, object) && advise_on_pattern(profile, object))))
            return false;
    }
    vec_sort(&profile->advice, by_cost);
    return true;
}
