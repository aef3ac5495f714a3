/* Keeps an even selection of each use's addresses, for footprints and heat maps. A use keeps each with a
 * chance that halves whenever its list, or all lists together, grow too long. The seed is fixed, so that a
 * recording always gives the same report. */
#include "analyze/tally.h"

enum {
    POINTS_PER_USE = 4096,
    POINTS_ASSURED = 64, /* a list this short is outside the budget */
    POINTS_BUDGET = 256 << 10,
    HALVINGS_MAX = 48,
};

static bool by_chance(struct tally *tally, unsigned halvings)
{
    tally->random = tally->random * 6364136223846793005u + 1442695040888963407u;
    return !halvings || !(tally->random >> (64 - MIN(halvings, HALVINGS_MAX)));
}

static size_t budgeted_points(const struct use *use)
{
    return use->points.count - MIN(use->points.count, POINTS_ASSURED);
}

static void halve(struct tally *tally, struct use *use)
{
    tally->points -= budgeted_points(use);
    size_t kept = 0;
    VEC_EACH (point, &use->points) {
        use->points.items[kept] = *point;
        kept += by_chance(tally, 1);
    }
    use->points.count = kept;
    /* A use whose phase is over must not hold on to its room. */
    struct point *smaller = realloc(use->points.items, (kept + 1) * sizeof *smaller);
    if (smaller)
        use->points = (point_list){smaller, kept, kept + 1};
    use->halvings++;
    tally->points += budgeted_points(use);
}

/* Those that keep the largest part of their samples go first, so the hottest keep the most. */
static void return_to_budget(struct tally *tally)
{
    for (unsigned most = 0; tally->points > POINTS_BUDGET / 4 * 3; most++)
        TABLE_EACH (struct use, use, &tally->uses)
            if (use->halvings <= most && budgeted_points(use))
                halve(tally, use);
}

bool keep_point(struct tally *tally, struct use *use, uint64_t address, uint64_t time)
{
    if (!by_chance(tally, use->halvings))
        return true;
    if (!vec_push(&use->points, (struct point){address, time - MIN(time, tally->first_time)}))
        return false;
    tally->points += use->points.count > POINTS_ASSURED;
    if (use->points.count == POINTS_PER_USE)
        halve(tally, use);
    if (tally->points > POINTS_BUDGET)
        return_to_budget(tally);
    return true;
}

/* Each input has addresses of its own, which together would pass for one far larger object. So an object
 * keeps those of the input where it is hottest. */
void points_end_input(struct tally *tally, size_t input)
{
    TABLE_EACH (struct use, use, &tally->uses) {
        if (use->key.object && use->key.object->spread.most_in == input) {
            point_list cooler = use->earlier_points;
            use->earlier_points = use->points;
            use->points = cooler;
        }
        vec_free(&use->points);
        use->last_address = use->halvings = 0;
    }
    tally->points = tally->first_time = 0;
}

void points_finish(struct tally *tally)
{
    TABLE_EACH (struct use, use, &tally->uses) {
        use->points = use->earlier_points;
        use->earlier_points = (point_list){0};
    }
}
