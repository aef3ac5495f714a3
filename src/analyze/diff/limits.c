/* Checks a diff against the limits that a build must keep to. */
#include "analyze/diff/diff.h"
#include "base/error.h"

#define SHARE_TO_MENTION 0.1

const char *stallmap_limit_name(enum stallmap_limit limit)
{
    static const char *const names[] = {"false-sharing", "true-sharing", "growth", "total"};
    return limit < COUNT_OF(names) ? names[limit] : NULL;
}

static bool is_meant(const char *pattern, const struct object *object)
{
    return object && (!pattern || object_is_meant(object, pattern));
}

static bool check_growth(struct stallmap_diff *diff, const char *name, const struct comparison *cost,
                         double limit)
{
    double growth = 100 * own_growth_of(diff, cost), share = share_on(diff, cost, AFTER);
    if (!(growth > 100 * limit))
        return true;
    if (cost->change == STALLMAP_CHANGE_NEW)
        return diff_add_message(diff, &diff->failures, "%s is new, with a share of %.0f%%", name,
                                100 * share);
    if (cost->change)
        return diff_add_message(diff, &diff->failures, "%s grew by %.0f%%, over the limit of %g%%", name,
                                growth, 100 * limit);
    return share < SHARE_TO_MENTION || weight_on(cost, BEFORE) == 0 ||
           diff_add_message(diff, &diff->warnings,
                            "%s is %.0f%% higher, but noise could give %.0f%%, so it passes", name, growth,
                            100 * cost->noise / cost_on(diff, cost, BEFORE) / (cost->paced ? diff->pace : 1));
}

static bool check_sharing(struct stallmap_diff *diff, const struct diff_sharing *finding, double limit,
                          const char *pattern)
{
    double share = sample_share_on(diff, &finding->cost, AFTER);
    if (finding->cost.change != STALLMAP_CHANGE_NEW || share <= limit)
        return true;
    const struct contended_line *line = finding->hottest[AFTER];
    for (size_t i = 0; i < line->side_count; i++)
        if (is_meant(pattern, line->sides[i].object))
            return diff_add_message(diff, &diff->failures, "new %s sharing of %s, with a share of %.0f%%",
                                    finding->is_false ? "false" : "true", finding->data, 100 * share);
    return true;
}

int stallmap_diff_check(struct stallmap_diff *diff, enum stallmap_limit limit, double fraction,
                        const char *object, struct stallmap_error *error)
{
    if (!stallmap_limit_name(limit))
        return fail(error, EINVAL, "there is no limit %u", limit);
    if (!(fraction >= 0))
        return fail(error, EINVAL, "a limit cannot be negative");
    if (limit == STALLMAP_LIMIT_TOTAL && object)
        return fail(error, EINVAL, "a limit on the total cannot name an object");
    if (limit == STALLMAP_LIMIT_TOTAL)
        return check_growth(diff, "the total", &diff->total, fraction) ? 0 : fail_memory(error);
    for (int side = BEFORE; side < SIDES; side++)
        if (diff->sides[side].profile->by_finding[FINDING_NO_ADDRESS].count ==
            diff->total.samples[side].count)
            return fail(error, ENODATA, "%s cannot be checked: the %s run has no data addresses",
                        stallmap_limit_name(limit), side == BEFORE ? "earlier" : "later");
    bool fits = true, found = !object;
    VEC_EACH (row, &diff->objects) {
        if (!is_meant(object, row->object[BEFORE]) && !is_meant(object, row->object[AFTER]))
            continue;
        found = true;
        if (limit == STALLMAP_LIMIT_GROWTH)
            fits = fits && check_growth(diff, latest_object(row)->name, &row->cost, fraction);
    }
    VEC_EACH (finding, &diff->sharing)
        if (limit == (finding->is_false ? STALLMAP_LIMIT_FALSE_SHARING : STALLMAP_LIMIT_TRUE_SHARING))
            fits = fits && check_sharing(diff, finding, fraction, object);
    fits =
        fits && (found || diff_add_message(diff, &diff->warnings, "no sampled object matches '%s'", object));
    return fits ? 0 : fail_memory(error);
}
