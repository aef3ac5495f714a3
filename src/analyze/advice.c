/* Finds what is worth changing, where the evidence supports it. */

#include "analyze/hardware.h"
#include "analyze/layout.h"
#include "analyze/tally.h"
#include "binary/names.h"

enum {
    SAMPLES_MIN = 10,
    SAMPLES_FOR_VERDICT = 50,
    TIMES_L2 = 4, /* the size of a large table */

    HOT_FIELDS_MAX = 8,
    LINES_MAX = 64, /* of a struct whose fields are worth moving */
};
#define SHARE_MIN 0.01

#define NEAR_LIMIT 0.7 /* of the bandwidth that was measured */

static bool matters(const struct stallmap_profile *profile, const struct object *object,
                    struct sample_sum samples)
{
    return samples.count >= SAMPLES_MIN && cost_share(profile, object, samples) >= SHARE_MIN;
}

/* The hottest access of another thread that conflicts with `first`. */
static const struct side *opposite(const struct contended_line *line, const struct side *first)
{
    const struct side *any = NULL;
    ARRAY_EACH (side, line->sides, line->side_count) {
        bool same_bytes = side->line_offset < first->line_offset + MAX(first->size, 1u) &&
                          first->line_offset < side->line_offset + MAX(side->size, 1u);
        if (side->thread == first->thread || same_bytes == line->is_false)
            continue;
        if (side->write || first->write)
            return side;
        any = any ?: side;
    }
    return any && !line->hitm ? NULL : any;
}

static bool advise_on_line(struct stallmap_profile *profile, const struct contended_line *line,
                           struct sample_sum samples, double queued_weight)
{
    const struct side *a = line->sides, *b = NULL;
    while (a < line->sides + line->side_count && !(b = opposite(line, a)))
        a++;
    if (!b)
        return true;
    bool in_order = !line->is_false || a->line_offset <= b->line_offset;
    double queued = time_share(profile, queued_weight);
    return vec_push(&profile->advice,
                    (struct advice){line->is_false ? ADVICE_FALSE_SHARING : ADVICE_TRUE_SHARING, a->object,
                                    cost_share(profile, a->object, samples) + queued, .queued_share = queued,
                                    .sharing = {line, in_order ? a : b, in_order ? b : a}});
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
        struct sample_sum samples;
        double queued_weight;
    };
    struct table problems = TABLE_OF(struct problem, key);
    bool fits = true;
    VEC_EACH (line, &profile->contended) {
        struct problem *problem = table_get(
            &problems, &(struct problem){.key = {line->sides->object, line->sides->field, line->is_false}},
            NULL);
        if (!(fits = problem))
            break;
        problem->hottest = problem->hottest ?: line;
        sum_add(&problem->samples, line->samples);
        problem->queued_weight += line->queued_weight;
    }
    TABLE_EACH (struct problem, problem, &problems) {
        double at_stake = cost_share(profile, problem->key.object, problem->samples) +
                          time_share(profile, problem->queued_weight);
        if (fits && fmax(share_of(profile, problem->samples), at_stake) >= SHARE_MIN)
            fits = advise_on_line(profile, problem->hottest, problem->samples, problem->queued_weight);
    }
    table_free(&problems);
    return fits;
}

static bool advise_on_field_order(struct stallmap_profile *profile, const struct object *object)
{
    const struct type *element = struct_of(object);
    uint64_t line_size = profile->run.line_size, lines = 0;
    struct sample_sum samples = {0};
    if (!element || element->kind != TYPE_STRUCT || element->size <= line_size ||
        element->size > LINES_MAX * line_size || is_library_code(element->name, NULL))
        return true;
    const struct field *first = NULL, *apart = NULL;
    size_t hot = 0;
    VEC_EACH (field, &object->fields) {
        if (!field->typed || !is_field_within(object, field, 0, element->size) ||
            !is_hot_field(object, field))
            continue;
        hot++;
        lines |= UINT64_C(1) << field->offset / line_size;
        /* Only loads show for certain which field is waited for. */
        if (fraction_of(object->samples, sum_minus(field->samples, field->writes)) < HOT_FIELD)
            continue;
        sum_add(&samples, field->samples);
        first = first ?: field;
        if (!apart && field->offset / line_size != first->offset / line_size)
            apart = field;
    }
    uint64_t touched = (uint64_t)__builtin_popcountll(lines), needed = howmany(object->hot_bytes, line_size);
    if (!apart || hot > HOT_FIELDS_MAX || needed >= touched || !matters(profile, object, samples))
        return true;
    const struct field *lower = first->offset < apart->offset ? first : apart,
                       *upper = lower == first ? apart : first;
    return vec_push(&profile->advice,
                    (struct advice){ADVICE_FIELD_ORDER, object, cost_share(profile, object, samples),
                                    .order = {lower, upper, hot, touched, needed}});
}

static bool was_advised_to_reorder(const struct stallmap_profile *profile, const struct object *object)
{
    VEC_EACH (advice, &profile->advice)
        if (advice->object == object && advice->kind == ADVICE_FIELD_ORDER)
            return true;
    return false;
}

static bool advise_on_pattern(struct stallmap_profile *profile, const struct object *object)
{
    const struct behaviour *behaviour = &object->behaviour;
    const struct use *hottest = NULL;
    struct sample_sum samples = {0}, writes = {0};
    uint64_t line_size = profile->run.line_size;
    ARRAY_EACH (use, object->uses, object->use_count) {
        if (use->behaviour.pattern != behaviour->pattern)
            continue;
        hottest = hottest ?: use;
        sum_add(&samples, sum_minus(use->samples, use->writes));
        sum_add(&writes, use->writes);
    }
    bool by_stores = behaviour->pattern == PATTERN_SCATTERED && writes.weight > samples.weight;
    samples = by_stores ? writes : samples;
    if (!hottest || !matters(profile, object, samples))
        return true;
    /* Several fields of an element may be read, each with the element's size as its stride. */
    uint64_t used = MAX(object->hot_bytes, hottest->size);
    bool wastes_lines = behaviour->pattern == PATTERN_STRIDED && behaviour->stride >= line_size && used &&
                        used * 4 <= line_size;
    struct advice advice = {wastes_lines ? ADVICE_STRIDE : ADVICE_POINTER_CHASE, object,
                            cost_share(profile, object, samples),
                            .walk = {hottest, used, .by_stores = by_stores}};
    advice.queued_share = by_stores ? time_share(profile, object->queued_weight) : 0;
    advice.share += advice.queued_share;
    if (wastes_lines || behaviour->pattern == PATTERN_CHASE)
        return vec_push(&profile->advice, advice);
    /* Fewer lines for each element is the nearer remedy for the same time. */
    if (behaviour->pattern != PATTERN_SCATTERED || was_advised_to_reorder(profile, object) ||
        behaviour->footprint < TIMES_L2 * profile->run.cache_sizes[1] ||
        fmin(advice.share, time_share(profile, object->weight) + advice.queued_share) < COMMON_SHARE_MIN)
        return true;
    VEC_EACH (earlier, &profile->advice) {
        if (earlier->kind == ADVICE_SCATTERED && earlier->object->group == object->group &&
            earlier->walk.by_stores == by_stores) {
            earlier->share += advice.share;
            earlier->queued_share += advice.queued_share;
            earlier->walk.others++;
            return true;
        }
    }
    advice.kind = ADVICE_SCATTERED;
    return vec_push(&profile->advice, advice);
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
    /* Pages are what can be placed, and anything smaller is read from a cache. */
    if (known_size(object) && known_size(object) < profile->run.page_size)
        return true;
    double share = remote_share(object) * cost_share(profile, object, object->samples);
    if (object->with_node.count < SAMPLES_MIN || remote_share(object) < 0.25 || share < SHARE_MIN ||
        remote_share(object) * (double)object->samples.count < SAMPLES_MIN)
        return true;
    const struct node_route *busiest = NULL;
    TABLE_EACH (struct node_route, route, &profile->routes)
        if (route->key.object == object && route->key.from != route->key.to &&
            (!busiest || route->samples.weight > busiest->samples.weight))
            busiest = route;
    if (!busiest)
        return true;
    double from_there = 0, held_there = 0;
    TABLE_EACH (struct node_route, route, &profile->routes) {
        double part = route->key.object == object ? fraction_of(object->with_node, route->samples) : 0;
        from_there += route->key.from == busiest->key.from ? part : 0;
        held_there += route->key.to == busiest->key.to ? part : 0;
    }
    struct advice advice = {ADVICE_REMOTE, object, share,
                            .remote = {busiest->key.from, busiest->key.to,
                                       is_memory_only(profile, busiest->key.to), PLACE_ON_ALL_NODES}};
    if (from_there >= 0.9)
        advice.remote.placement = PLACE_AT_READER;
    else if (held_there >= 0.9 && object->first_touch && !advice.remote.memory_only &&
             faults_of_thread(profile, object->first_touch) * 10 >= object->first_touch_faults * 9)
        advice.remote.placement = PLACE_IN_PARALLEL;
    return vec_push(&profile->advice, advice);
}

static double refault_weight(const struct object *object)
{
    return object->fault_weight * object->repeated_share + object->release_weight;
}

/* All the blocks that come and go are one problem, with one remedy. The hottest speak for them. */
static bool advise_on_faults(struct stallmap_profile *profile)
{
    struct advice advice = {.kind = ADVICE_PAGE_FAULTS};
    double most = 0;
    VEC_EACH (group, &profile->groups) {
        double weight = 0;
        const struct object *hottest = NULL;
        for (size_t i = 0; i < group->count; i++) {
            const struct object *object = group->objects[i];
            if (!is_refaulted(object) || object->kind != STALLMAP_OBJECT_HEAP || !object->named)
                continue;
            hottest = hottest ?: object;
            weight += refault_weight(object);
            advice.faults.count += object->repeated_faults;
            advice.faults.objects++;
        }
        advice.share += time_share(profile, weight);
        advice.object = weight > most ? hottest : advice.object;
        most = fmax(most, weight);
    }
    if (!profile->time.faults_located && advice.object)
        advice.faults.count = (uint64_t)((double)profile->time.faults * advice.object->repeated_share);
    return !advice.object || advice.share < COMMON_SHARE_MIN || vec_push(&profile->advice, advice);
}

static bool is_beyond_caches(const struct stallmap_profile *profile, const struct object *object)
{
    return object->bytes_per_second > 0 && cache_level_for(profile, object->behaviour.footprint) > 3;
}

/* The arrays of one loop share the bandwidth. */
static bool advise_on_bandwidth(struct stallmap_profile *profile)
{
    enum { OBJECTS_MAX = 100 };
    struct object *const *objects = profile->objects.items;
    size_t count = profile->run.bandwidth_of_one ? MIN(profile->sampled_objects, OBJECTS_MAX) : 0;
    bool taken[OBJECTS_MAX] = {0};
    for (size_t first = 0; first < count; first++) {
        const struct object *object = objects[first];
        if (taken[first] || !is_beyond_caches(profile, object))
            continue;
        const struct frame *loop = object->uses->key.location->own;
        double limit = fmin((double)profile->run.bandwidth_of_one * object->sweepers,
                            (double)MAX(profile->run.bandwidth_of_all, profile->run.bandwidth_of_one));
        struct advice advice = {ADVICE_BANDWIDTH, object, 0,
                                .sweep = {object->uses->key.location, 0, limit, 0}};
        for (size_t i = first; i < count; i++) {
            const struct frame *own = objects[i]->uses->key.location->own;
            /* An array of the same length in the same loop moves as fast, though its own samples may be too
             * few to tell. */
            bool alike = objects[i]->extent == object->extent &&
                         objects[i]->behaviour.pattern == object->behaviour.pattern &&
                         objects[i]->behaviour.stride == object->behaviour.stride;
            if (taken[i] || (!is_beyond_caches(profile, objects[i]) && !alike) ||
                own->function != loop->function || own->line != loop->line)
                continue;
            taken[i] = true;
            advice.sweep.objects++;
            advice.sweep.bytes_per_second +=
                (objects[i]->bytes_per_second > 0 ? objects[i] : object)->bytes_per_second;
            advice.share += time_share(profile, data_weight(objects[i]));
        }
        if (advice.sweep.bytes_per_second >= NEAR_LIMIT * limit && advice.share >= COMMON_SHARE_MIN &&
            !vec_push(&profile->advice, advice))
            return false;
    }
    return true;
}

static bool advise_on_activity(struct stallmap_profile *profile, enum advice_kind kind, enum time_part part)
{
    double share = time_share(profile, profile->time.parts[part]);
    if (share < COMMON_SHARE_MIN ||
        share * (double)(profile->samples.count + profile->time.kernel_samples) < SAMPLES_MIN)
        return true;
    function_list callers = {0};
    bool fits = rank_functions(profile, 1u << part, &callers) &&
                (!callers.count ||
                 vec_push(&profile->advice, (struct advice){kind, NULL, share, .caller = *callers.items}));
    vec_free(&callers);
    return fits;
}

static double memory_share(const struct stallmap_profile *profile)
{
    const double *parts = profile->time.parts;
    if (!profile->time.known || profile->shared_one_cpu || profile->samples.count < SAMPLES_FOR_VERDICT)
        return NAN;
    double weight = parts[TIME_DATA] + parts[TIME_PAGE_FAULTS] + parts[TIME_ALLOCATOR];
    /* Objects that each fit need not fit together, and the hottest are the ones that stay. */
    uint64_t cached = 0;
    VEC_EACH (each, &profile->objects) {
        const struct object *object = *each;
        bool stays =
            stays_in_cache(profile, object) &&
            (!object->behaviour.footprint || !exceeds_l2(profile, cached + object->behaviour.footprint));
        cached += stays ? object->behaviour.footprint : 0;
        weight += object->release_weight + object->queued_weight - (stays ? data_weight(object) : 0);
    }
    VEC_EACH (line, &profile->contended)
        weight +=
            line->queued_weight + (stays_in_cache(profile, line->sides->object) ? line->samples.weight : 0);
    double share = fmin(1, fmax(0, time_share(profile, weight)));
    /* Time that could not be placed may be memory's too. */
    double unplaced = parts[TIME_UNKNOWN] + (profile->time.faults ? 0 : parts[TIME_KERNEL]);
    return share < MEMORY_MATTERS && time_share(profile, unplaced) > MEMORY_MATTERS ? NAN : share;
}

static int by_cost(const void *a, const void *b)
{
    return COMPARE(((const struct advice *)b)->share, ((const struct advice *)a)->share);
}

bool give_advice(struct stallmap_profile *profile)
{
    profile->time.memory_share = memory_share(profile);
    if (!advise_on_sharing(profile) || !advise_on_faults(profile) || !advise_on_bandwidth(profile) ||
        !advise_on_activity(profile, ADVICE_ALLOCATOR, TIME_ALLOCATOR) ||
        !advise_on_activity(profile, ADVICE_SPINNING, TIME_SPINNING))
        return false;
    for (size_t i = 0; i < profile->sampled_objects; i++) {
        const struct object *object = profile->objects.items[i];
        if (!matters(profile, object, object->samples))
            break;
        bool misses = exceeds_l2(profile, object->behaviour.footprint) &&
                      !only_hits(profile, &object->hardware, &object->behaviour);
        if (!advise_on_nodes(profile, object) ||
            (misses && !(advise_on_field_order(profile, object) && advise_on_pattern(profile, object))))
            return false;
    }
    vec_sort(&profile->advice, by_cost);
    return true;
}
