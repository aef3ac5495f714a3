/* Estimates how much memory is in use from how often sampled addresses repeat: among n draws from N equally
 * likely lines, about n(n-1)/2N pairs coincide. Where too few lines repeat, pages or larger units do. */
#include "analyze/figures.h"
#include "analyze/hardware.h"
#include "analyze/tally.h"

enum {
    ADDRESSES_MIN = 8,
    POINTS_PER_OBJECT = 4096,
    PAIRS_TO_TRUST = 10,
    PAIRS_TO_TRUST_IN_CHASE = 40,
    PAGE = 4096,
    UNIT_STEP = 8,
    UNIT_MAX = 1 << 30
};

/* Byte by byte, over those bytes that differ: there can be thousands of lists to sort. */
static void sort_addresses(uint64_t *addresses, uint64_t *spare, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= addresses[i] ^ addresses[0];
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;
        uint32_t next[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            next[(uint8_t)(addresses[i] >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            next[byte] += next[byte - 1];
        for (size_t i = 0; i < count; i++)
            spare[next[(uint8_t)(addresses[i] >> shift)]++] = addresses[i];
        memcpy(addresses, spare, count * sizeof *addresses);
    }
}

/* `unit` is a power of two. */
static size_t run_length(const uint64_t *addresses, size_t count, uint64_t unit)
{
    size_t length = 1;
    while (length < count && (addresses[length] ^ addresses[0]) < unit)
        length++;
    return length;
}

static double pairs_among(size_t count)
{
    return (double)count * ((double)count - 1) / 2;
}

static double coinciding_pairs(const uint64_t *addresses, size_t count, uint64_t unit)
{
    double pairs = 0;
    for (size_t i = 0, length; i < count; i += length)
        pairs += pairs_among(length = run_length(addresses + i, count - i, unit));
    return pairs;
}

/* When most samples are alone on their line, a few hot lines, such as a header, would hide the rest. */
static size_t drop_hot_minority(uint64_t *addresses, size_t count, uint64_t line_size)
{
    size_t alone = 0, in_twos = 0, kept = 0;
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(addresses + i, count - i, line_size);
        alone += length == 1;
        in_twos += length == 2;
    }
    /* Where chance seldom brings two samples together, it hardly ever brings three. */
    size_t hot = in_twos * 40 < alone ? 3 : 5;
    if (alone * 2 < count)
        return count;
    for (size_t i = 0, length; i < count; i += length) {
        length = run_length(addresses + i, count - i, line_size);
        if (length < hot) {
            memmove(addresses + kept, addresses + i, length * sizeof *addresses);
            kept += length;
        }
    }
    return kept;
}

/* The fraction of a page's lines that are used, which a stride or a wide struct lowers. */
static double page_fill(const uint64_t *addresses, size_t count, uint64_t line_size)
{
    size_t at_position[PAGE / 32] = {0};
    double pairs = 0;
    for (size_t i = 0; i < count; i++) {
        size_t position = addresses[i] % PAGE >> __builtin_ctzll(line_size);
        pairs += (double)at_position[position]++;
    }
    return pairs < PAIRS_TO_TRUST ? 1
                                  : fmin(1, pairs_among(count) / pairs * (double)line_size / (double)PAGE);
}

/* A sweep waits mostly at the start of each page, so its samples crowd on those lines. But it uses all that
 * its stride reaches. 0 for a small one. */
static double swept_bytes(const uint64_t *addresses, size_t count, uint64_t line_size,
                          struct behaviour behaviour)
{
    enum { PAGES_MIN = 16 };
    double pairs = coinciding_pairs(addresses, count, PAGE);
    if (!is_sweep(behaviour.pattern) || pairs < PAIRS_TO_TRUST || pairs_among(count) / pairs < PAGES_MIN)
        return 0;
    return pairs_among(count) / pairs * PAGE * (double)line_size /
           (double)MIN(MAX(behaviour.stride, line_size), PAGE);
}

uint64_t estimate_footprint(uint64_t *addresses, size_t count, uint64_t line_size, struct behaviour behaviour)
{
    if (count < ADDRESSES_MIN)
        return 0;
    AUTO_FREE uint64_t *spare = malloc(count * sizeof *spare);
    if (!spare)
        return 0;
    sort_addresses(addresses, spare, count);
    count = drop_hot_minority(addresses, count, line_size);
    uint64_t span = addresses[count - 1] / line_size - addresses[0] / line_size + 1, unit = line_size;
    /* Two bursts that meet on a list go on together, so one coincidence gives many pairs. */
    double pairs, enough = behaviour.pattern == PATTERN_CHASE ? PAIRS_TO_TRUST_IN_CHASE : PAIRS_TO_TRUST;
    while ((pairs = coinciding_pairs(addresses, count, unit)) < enough)
        if ((unit = MAX(unit * UNIT_STEP, PAGE)) > UNIT_MAX)
            return 0; /* a few samples in separate mappings or processes */
    double bytes = fmin(pairs_among(count) / pairs * (double)unit, (double)span * (double)line_size);
    bool dense =
        behaviour.pattern == PATTERN_SEQUENTIAL || (behaviour.stride && behaviour.stride <= line_size);
    if (unit > line_size && !dense)
        bytes *= page_fill(addresses, count, line_size);
    bytes = fmax(bytes,
                 fmin(swept_bytes(addresses, count, line_size, behaviour), (double)span * (double)line_size));
    return (uint64_t)fmax(1, round(fmin(bytes, 0x1p62) / (double)line_size)) * line_size;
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
static bool estimate_for_uses(const struct use *uses, size_t count, struct behaviour *behaviour,
                              uint64_t line_size, uint64_t extent)
{
    const double hot_part = 0.25;
    AUTO_FREE uint64_t *addresses = calloc(POINTS_PER_OBJECT, sizeof *addresses);
    if (!addresses)
        return false;
    double weight = 0, total = POINTS_PER_OBJECT;
    ARRAY_EACH (use, uses, count)
        weight += weight_for(use, behaviour);
    ARRAY_EACH (use, uses, count)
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

bool footprints_finish(struct object *object, uint64_t line_size)
{
    /* Small blocks among others pass for all the pages that they lie on, but each reaches into only one more
     * line than it fills. */
    uint64_t extent = object->kind == STALLMAP_OBJECT_GLOBAL || object->blocks == 1
                          ? object->extent
                          : object->allocated_bytes + object->blocks * line_size;
    struct behaviour *whole = &object->behaviour;
    ARRAY_EACH (use, object->uses, object->use_count) {
        if (use->unplaced.weight * 2 > use->samples.weight)
            keep_separate_draws(&use->points);
        if (use->points.count > 1 && !estimate_for_uses(use, 1, &use->behaviour, line_size, extent))
            return false;
    }
    if (object->samples.count &&
        !estimate_for_uses(object->uses, object->use_count, whole, line_size, extent))
        return false;
    /* No instruction is shown to cover more than its object: one that moves as the whole does takes that
     * figure, which has more evidence. */
    ARRAY_EACH (use, object->uses, object->use_count)
        if (whole->footprint && use->behaviour.footprint > whole->footprint)
            use->behaviour.footprint = use->behaviour.pattern == whole->pattern ? whole->footprint : 0;
    return true;
}

bool stays_in_cache(const struct stallmap_profile *profile, const struct object *object)
{
    uint64_t size = object->behaviour.footprint ?: object->allocated_bytes;
    if (!size && !object->site_count)
        size = object->extent;
    bool fits = size ? fits_l2(profile, size) : object->kind == STALLMAP_OBJECT_STACK;
    return fits || only_hits(profile, &object->hardware, &object->behaviour);
}
