/* How an instruction moves through an object, from consecutive breakpoint hits. */
#include "analyze/tally.h"

enum {
    HITS_FOR_PATTERN = 4,
    SHORT_STEP = 64,

    /* Breakpoints are set just after a miss, so only a long burst reaches the next one. */
    LONG_BURST = 32,
    LONG_BURST_VOTES = 16,
    FAR_STEP = 64 << 10
};

const char *pattern_name(enum pattern pattern)
{
    static const char *const names[PATTERNS] = {NULL, "fixed", "sequential", "strided", "scattered", "chase"};
    return names[pattern];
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

enum pattern pattern_vote(struct use *use, const struct burst_entry *burst, const uint64_t *addresses,
                          size_t count)
{
    if (count < HITS_FOR_PATTERN)
        return PATTERN_UNKNOWN;
    struct behaviour seen = classify(burst, addresses, count);
    use->votes[seen.pattern] += count >= LONG_BURST ? LONG_BURST_VOTES : 1;
    use->may_sweep |= is_sweep(seen.pattern);
    if (seen.pattern == PATTERN_FIXED || seen.pattern == PATTERN_SCATTERED)
        return seen.pattern;
    if (!use->stride_lead)
        use->behaviour.stride = seen.stride;
    /* A majority vote in constant space. */
    use->stride_lead = use->behaviour.stride == seen.stride ? use->stride_lead + 1 : use->stride_lead - 1;
    return seen.pattern;
}

/* A string instruction hits a breakpoint once however long it runs, but its samples show it advancing. */
static bool is_long_string_operation(const struct use *use)
{
    const char *instruction = use->key.location->instruction;
    return instruction && starts_with(instruction, "rep") && use->rises >= HITS_FOR_PATTERN &&
           use->rises >= use->falls * 4;
}

/* A load whose time could not be divided between objects counts as its hits fell. */
static double voting_weight(const struct use *use)
{
    const struct location *location = use->key.location;
    double by_hits =
        use->hits ? location->by_finding[FINDING_OVERWRITTEN].weight * use->hits / location->hits : 0;
    return MAX(use->samples.weight - use->writes.weight, by_hits) + use->writes.weight * STORE_WEIGHT;
}

static void elect_pattern(struct use *use)
{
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
}

void patterns_finish(struct object *object)
{
    double by_pattern[PATTERNS] = {0}, all = 0;
    ARRAY_EACH (use, object->uses, object->use_count) {
        elect_pattern(use);
        by_pattern[use->behaviour.pattern] += voting_weight(use);
        all += voting_weight(use);
    }
    /* A few probed instructions do not speak for an object whose time is elsewhere. */
    if ((all - by_pattern[PATTERN_UNKNOWN]) * 4 < all)
        return;
    struct behaviour *whole = &object->behaviour;
    by_pattern[PATTERN_UNKNOWN] = 0;
    for (enum pattern pattern = PATTERN_FIXED; pattern < PATTERNS; pattern++)
        if (by_pattern[pattern] > by_pattern[whole->pattern])
            whole->pattern = pattern;
    ARRAY_EACH (use, object->uses, object->use_count)
        if (whole->pattern && use->behaviour.pattern == whole->pattern) {
            whole->stride = use->behaviour.stride; /* the hottest one's */
            break;
        }
}
