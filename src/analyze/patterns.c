/* How an instruction moves through an object, from consecutive breakpoint hits. */
#include "analyze/tally.h"

enum { HITS_FOR_PATTERN = 4, SHORT_STEP = 64, POINTS_PER_OBJECT = 4096 };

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
    size_t moves = 0, short_up = 0, short_down = 0;
    for (size_t i = 1; i < count; i++) {
        uint64_t step = addresses[i] - addresses[i - 1];
        moves += step != 0;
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
    use->votes[seen.pattern]++;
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

/* Each use gives addresses in proportion to its samples. Those with another pattern are left out, so that
 * filling a table once does not count towards the part of it that stays hot. */
static bool estimate(const struct use *uses, size_t count, struct behaviour *behaviour, uint64_t line_size,
                     uint64_t extent)
{
    AUTO_FREE uint64_t *addresses = calloc(POINTS_PER_OBJECT, sizeof *addresses);
    if (!addresses)
        return false;
    double weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += !behaviour->pattern || uses[i].behaviour.pattern == behaviour->pattern
                      ? uses[i].samples.weight
                      : 0;
    size_t taken = 0;
    for (const struct use *use = uses; weight > 0 && use < uses + count; use++) {
        if (behaviour->pattern && use->behaviour.pattern != behaviour->pattern)
            continue;
        size_t wanted = MIN(use->points.count, MIN((size_t)(use->samples.weight * POINTS_PER_OBJECT / weight),
                                                   POINTS_PER_OBJECT - taken));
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
    /* A site can have many blocks, so only other objects are bounded by their size. */
    uint64_t extent = object->kind == STALLMAP_OBJECT_GLOBAL ? object->extent : 0;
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
