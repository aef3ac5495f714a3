/* How an instruction moves through an object, from consecutive breakpoint hits. */
#include "analyze/tally.h"

enum {
    HITS_FOR_PATTERN = 4,
    SHORT_STEP = 64,
    POINTS_PER_OBJECT = 4096,
    /* Breakpoints are set just after a miss, so only a long burst reaches the next. It outweighs short ones.
     */
    LONG_BURST = 32,
    LONG_BURST_VOTES = 16,
    FAR_STEP = 64 << 10
};

const char *pattern_name(enum pattern pattern)
{
    static const char *const names[PATTERNS] = {NULL, "fixed", "sequential", "strided", "scattered", "chase"};
    return names[pattern];
}

static uint64_t magnitude(uint64_t step)
{
    return step >> 63 ? -step : step;
}

/* The step that most of the moves make; 0 if there is none. */
static uint64_t usual_step(const uint64_t *addresses, size_t count, size_t moves)
{
    for (size_t i = 1; i < count; i++) {
        uint64_t step = addresses[i] - addresses[i - 1];
        size_t same = 0;
        for (size_t j = 1; j < count; j++)
            same += addresses[j] - addresses[j - 1] == step;
        if (step && same >= 2 && same * 3 >= moves * 2)
            return magnitude(step);
    }
    return 0;
}

static struct behaviour classify(const struct burst_entry *burst, const uint64_t *addresses, size_t count)
{
    size_t moves = 0, short_up = 0, short_down = 0, far = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t step = addresses[i] - addresses[i - 1];
        moves += step != 0;
        far += magnitude(step) >= FAR_STEP;
        short_up += step && step <= SHORT_STEP;
        short_down += step && -step <= SHORT_STEP;
    }
    if (!moves)
        return (struct behaviour){.pattern = PATTERN_FIXED};
    uint64_t stride = usual_step(addresses, count, moves);
    if (stride && stride == (uint64_t)burst->unroll_count * burst->unroll_spacing)
        stride = burst->unroll_spacing;
    if (burst->follows_pointers)
        return (struct behaviour){.pattern = PATTERN_CHASE, .stride = stride};
    /* The time of a short run goes in reaching its start. */
    if (far >= (count >= LONG_BURST ? 1 : 2) && stride <= SHORT_STEP)
        return (struct behaviour){.pattern = PATTERN_SCATTERED};
    if (stride)
        return (struct behaviour){.pattern = stride <= burst->size ? PATTERN_SEQUENTIAL : PATTERN_STRIDED,
                                  .stride = stride};
    /* Uneven short steps one way, as when reading text. */
    bool creeps = MAX(short_up, short_down) * 5 >= moves * 4;
    return (struct behaviour){.pattern = creeps ? PATTERN_SEQUENTIAL : PATTERN_SCATTERED};
}

void pattern_vote(struct use *use, const struct burst_entry *burst, const uint64_t *addresses, size_t count)
{
    if (count < HITS_FOR_PATTERN)
        return;
    struct behaviour seen = classify(burst, addresses, count);
    use->votes[seen.pattern] += count >= LONG_BURST ? LONG_BURST_VOTES : 1;
    use->may_sweep |= seen.pattern == PATTERN_SEQUENTIAL || seen.pattern == PATTERN_STRIDED;
    if (seen.pattern == PATTERN_FIXED || seen.pattern == PATTERN_SCATTERED)
        return;
    if (!use->stride_lead)
        use->behaviour.stride = seen.stride;
    /* A majority vote in constant space. */
    use->stride_lead = use->behaviour.stride == seen.stride ? use->stride_lead + 1 : use->stride_lead - 1;
}

/* A string instruction hits a breakpoint once however long it runs, but its samples show it advancing. */
static bool is_long_string_operation(const struct use *use)
{
    const char *instruction = use->key.location->instruction;
    return instruction && starts_with(instruction, "rep") && use->rises >= HITS_FOR_PATTERN &&
           use->rises >= use->falls * 4;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool same_burst(struct point first, struct point later)
{
    return magnitude(later.time - first.time) < 5 * MILLISECOND;
}

/* The usual distance from one burst to the next; UINT64_MAX if there are too few to tell. */
static uint64_t distance_between_bursts(const point_list *points)
{
    enum { DISTANCES_MIN = 2, DISTANCES_MAX = 64 };
    uint64_t distances[DISTANCES_MAX];
    size_t count = 0;
    for (size_t first = 0, i = 1; i < points->count && count < DISTANCES_MAX; i++) {
        if (same_burst(points->items[first], points->items[i]))
            continue;
        distances[count++] = magnitude(points->items[i].address - points->items[first].address);
        first = i;
    }
    qsort(distances, count, sizeof *distances, compare_numbers);
    return count < DISTANCES_MIN ? UINT64_MAX : distances[count / 2];
}

/* Where a load loses its address, all that are known come from a few bursts. Neighbours within one are not
 * separate draws, and would pass for repeats. */
static void keep_separate_draws(point_list *points)
{
    enum { NEARER_THAN_CHANCE = 16 };
    uint64_t near = distance_between_bursts(points) / NEARER_THAN_CHANCE;
    size_t kept = 0;
    VEC_EACH (point, points) {
        bool separate = true;
        for (size_t i = kept; separate && i-- && same_burst(points->items[i], *point);)
            separate = magnitude(points->items[i].address - point->address) >= near;
        if (separate)
            points->items[kept++] = *point;
    }
    points->count = kept;
}

static double weight_for(const struct use *use, const struct behaviour *behaviour)
{
    return !behaviour->pattern || use->behaviour.pattern == behaviour->pattern ? use->samples.weight : 0;
}

/* Each use gives addresses in proportion to its samples, so a hot one that has few limits them all. Those
 * with another pattern are left out, so that filling a table once does not count towards the part that stays
 * hot. */
static bool estimate(const struct use *uses, size_t count, struct behaviour *behaviour, uint64_t line_size,
                     uint64_t extent)
{
    const double hot_part = 0.25;
    AUTO_FREE uint64_t *addresses = calloc(POINTS_PER_OBJECT, sizeof *addresses);
    if (!addresses)
        return false;
    double weight = 0, total = POINTS_PER_OBJECT;
    for (const struct use *use = uses; use < uses + count; use++)
        weight += weight_for(use, behaviour);
    for (const struct use *use = uses; use < uses + count; use++)
        if (weight_for(use, behaviour) > weight * hot_part)
            total = MIN(total, (double)use->points.count * weight / use->samples.weight);
    size_t taken = 0;
    for (const struct use *use = uses; weight > 0 && use < uses + count; use++) {
        size_t wanted =
            MIN(use->points.count,
                MIN((size_t)(weight_for(use, behaviour) * total / weight + 0.5), POINTS_PER_OBJECT - taken));
        for (size_t i = 0; i < wanted; i++)
            addresses[taken++] = use->points.items[i * use->points.count / wanted].address;
    }
    behaviour->footprint = estimate_footprint(addresses, taken, line_size, *behaviour);
    if (extent)
        behaviour->footprint = MIN(behaviour->footprint, roundup(extent, line_size));
    return true;
}

/* Plain stores count less: they are placed only roughly, and often just fill the object once. A load whose
 * time could not be divided between objects counts as its hits fell. */
static double voting_weight(const struct use *use)
{
    const struct location *location = use->key.location;
    double by_hits =
        use->hits ? location->by_finding[FINDING_OVERWRITTEN].weight * use->hits / location->hits : 0;
    return MAX(use->samples.weight - use->writes.weight, by_hits) * 8 + use->writes.weight;
}

bool patterns_finish(struct object *object, uint64_t line_size)
{
    if (!object->use_count)
        return true;
    /* Many small blocks touch more lines than their size would fill, so only a single one is bounded by it.
     */
    uint64_t extent = object->kind == STALLMAP_OBJECT_GLOBAL || object->blocks == 1 ? object->extent : 0;
    double by_pattern[PATTERNS] = {0}, all = 0;
    for (struct use *use = object->uses; use < object->uses + object->use_count; use++) {
        struct behaviour *behaviour = &use->behaviour;
        for (enum pattern pattern = PATTERN_FIXED; pattern < PATTERNS; pattern++)
            if (use->votes[pattern] > use->votes[behaviour->pattern])
                behaviour->pattern = pattern;
        if (is_long_string_operation(use))
            *behaviour = (struct behaviour){.pattern = PATTERN_SEQUENTIAL};
        if (behaviour->pattern == PATTERN_STRIDED && !behaviour->stride)
            behaviour->pattern = PATTERN_SCATTERED;
        if (behaviour->pattern == PATTERN_FIXED || behaviour->pattern == PATTERN_SCATTERED)
            behaviour->stride = 0;
        if (use->unplaced.weight * 2 > use->samples.weight)
            keep_separate_draws(&use->points);
        if (use->points.count > 1 && !estimate(use, 1, behaviour, line_size, extent))
            return false;
        by_pattern[behaviour->pattern] += voting_weight(use);
        all += voting_weight(use);
    }
    struct behaviour *whole = &object->behaviour;
    double known = all - by_pattern[PATTERN_UNKNOWN];
    by_pattern[PATTERN_UNKNOWN] = 0;
    /* A few probed instructions do not speak for an object whose time is elsewhere. */
    for (enum pattern pattern = PATTERN_FIXED; pattern < PATTERNS && known * 4 >= all; pattern++)
        if (by_pattern[pattern] > by_pattern[whole->pattern])
            whole->pattern = pattern;
    for (size_t i = object->use_count; i-- > 0;)
        if (whole->pattern && object->uses[i].behaviour.pattern == whole->pattern)
            whole->stride = object->uses[i].behaviour.stride;
    if (object->samples.count && !estimate(object->uses, object->use_count, whole, line_size, extent))
        return false;
    /* No instruction is shown to cover more than its object: one that moves as the whole does takes that
     * figure, which has more evidence. */
    for (struct use *use = object->uses; use < object->uses + object->use_count; use++)
        if (whole->footprint && use->behaviour.footprint > whole->footprint)
            use->behaviour.footprint = use->behaviour.pattern == whole->pattern ? whole->footprint : 0;
    return true;
}
