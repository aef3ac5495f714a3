/* Puts two profiles on one scale, and compares them. */
#include "analyze/diff/diff.h"

#include "analyze/statistics.h"
#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"

const char *stallmap_change_name(enum stallmap_change change)
{
    static const char *const names[] = {"none", "grew", "shrank", "new", "gone"};
    return change < COUNT_OF(names) ? names[change] : NULL;
}

double seconds_on(const struct stallmap_diff *diff, const struct comparison *cost, int side)
{
    return weight_on(cost, side) * diff->sides[side].seconds_per_weight / (double)diff->sides[side].runs;
}

bool diff_add_message(struct stallmap_diff *diff, message_list *list, const char *format, ...)
{
    USE_C_LOCALE();
    char line[2048];
    FORMAT_INTO(line, format);
    const char *kept = intern(&diff->pool, line);
    return kept && vec_push(list, kept);
}

static double cpu_time_of(const struct stallmap_diff *diff, const struct totals_entry *totals)
{
    return seconds_in(totals->user_time + (diff->with_kernel ? totals->system_time : 0));
}

static double seconds_per_weight(const struct stallmap_diff *diff, const struct stallmap_profile *profile,
                                 double weight)
{
    double used = cpu_time_of(diff, &profile->totals),
           lost = (double)profile->totals.lost / (double)profile->samples.count;
    double sampled = samples_time(profile) ? weight / (double)SECOND * (1 + lost) : NAN;
    /* With a delay or marked phases, a timer's samples cover only part of the CPU time. */
    bool partly = profile->run.method == STALLMAP_METHOD_TIMER && sampled < 0.8 * used;
    return (profile->totals.has_cpu_time && used > 0 && !partly ? used : sampled) / weight;
}

static double kernel_variation(const struct stallmap_profile *profile)
{
    struct series times = {0};
    VEC_EACH (input, &profile->inputs)
        series_add(&times, (double)input->totals.system_time);
    return times.count > 1 && times.mean > 0 ? series_deviation(&times) / times.mean : 0;
}

/* A job was run as often as its first rank recurs. */
static size_t count_runs(const struct stallmap_profile *profile)
{
    size_t runs = 1;
    for (size_t i = 1; i < profile->inputs.count; i++)
        runs += profile->inputs.items[i].rank == profile->inputs.items->rank;
    return runs;
}

static int take_side(struct stallmap_diff *diff, int side, const struct stallmap_profile *profile,
                     struct stallmap_error *error)
{
    if (!profile->finished)
        return fail(error, EINVAL, "finish both profiles before comparing them");
    const char *name = profile->inputs.items->path ?: "a profile";
    if (!profile->samples.count)
        return fail(error, ENODATA, "%s has no samples, so there is nothing to compare", name);
    double kernel = diff->with_kernel ? fmax(0, profile->time.total - profile->samples.weight) : 0;
    diff->sides[side] =
        (struct diff_side){profile, count_runs(profile), kernel_variation(profile),
                           seconds_per_weight(diff, profile, profile->samples.weight + kernel), 0};
    diff->total.kernel[side] = diff->other_kernel.kernel[side] = kernel;
    diff->total.samples[side] = profile->samples;
    double squares = 0;
    VEC_EACH (input, &profile->inputs)
        squares += input->samples.weight * input->samples.weight;
    diff->total.deviation[side] = deviation_over_inputs(profile, profile->samples.weight, squares);
    diff->no_access.samples[side] = profile->by_finding[FINDING_NO_ACCESS];
    diff->unknown.samples[side] =
        sum_minus(sum_minus(profile->samples, profile->with_address), diff->no_access.samples[side]);
    return 0;
}

static bool warn_of_unlike_runs(struct stallmap_diff *diff)
{
    const struct run_entry *a = &diff->sides[BEFORE].profile->run, *b = &diff->sides[AFTER].profile->run;
    bool by_event = a->method == STALLMAP_METHOD_EVENT && b->method == STALLMAP_METHOD_EVENT;
    const char *first = by_event ? a->reason : stallmap_method_name(a->method),
               *second = by_event ? b->reason : stallmap_method_name(b->method);
    return (!names_differ(first, second) ||
            diff_add_message(diff, &diff->warnings, "samples by %s and by %s mean different things", first,
                             second)) &&
           (!names_differ(a->cpu_id, b->cpu_id) ||
            diff_add_message(diff, &diff->warnings, "the runs were on different CPUs: %s and %s", a->cpu_id,
                             b->cpu_id)) &&
           (diff->in_seconds ||
            diff_add_message(
                diff, &diff->warnings,
                "CPU time was not recorded, so samples are compared: both runs need the same period"));
}

static int by_importance(const struct stallmap_diff *diff, const struct comparison *a,
                         const struct comparison *b)
{
    if (!a->change != !b->change)
        return a->change ? -1 : 1;
    if (a->change)
        return COMPARE(fabs(difference_of(diff, b)), fabs(difference_of(diff, a)));
    return COMPARE(cost_on(diff, b, BEFORE) + cost_on(diff, b, AFTER),
                   cost_on(diff, a, BEFORE) + cost_on(diff, a, AFTER));
}

static int order_objects(const void *left, const void *right, void *diff)
{
    const struct diff_object *a = left, *b = right;
    return by_importance(diff, &a->cost, &b->cost) ?: strcmp(latest_object(a)->name, latest_object(b)->name);
}

static int order_sharing(const void *left, const void *right, void *diff)
{
    const struct diff_sharing *a = left, *b = right;
    return by_importance(diff, &a->cost, &b->cost) ?: strcmp(a->data, b->data);
}

static bool knows_kernel(const struct stallmap_profile *profile)
{
    return profile->time.known && !profile->time.without_kernel;
}

static bool locates_kernel(const struct stallmap_profile *profile)
{
    return knows_kernel(profile) && (profile->time.kernel_located || profile->time.faults_located);
}

static int compare(struct stallmap_diff *diff, const struct stallmap_profile *before,
                   const struct stallmap_profile *after, double noise, struct stallmap_error *error)
{
    diff->with_kernel = knows_kernel(before) && knows_kernel(after);
    diff->kernel_by_object = locates_kernel(before) && locates_kernel(after);
    TRY(take_side(diff, BEFORE, before, error));
    TRY(take_side(diff, AFTER, after, error));
    diff->in_seconds =
        isfinite(diff->sides[BEFORE].seconds_per_weight + diff->sides[AFTER].seconds_per_weight);
    ARRAY_EACH (side, diff->sides, SIDES)
        side->cost_per_weight = (diff->in_seconds ? side->seconds_per_weight : 1) / (double)side->runs;
    struct table matches = TABLE_OF(struct matched, object);
    bool fits = match_objects(diff, &matches) && match_sharing(diff, &matches) &&
                judge_changes(diff, &matches, noise) && warn_of_unlike_runs(diff);
    table_free(&matches);
    if (!fits)
        return fail_memory(error);
    if (diff->objects.count)
        qsort_r(diff->objects.items, diff->objects.count, sizeof *diff->objects.items, order_objects, diff);
    if (diff->sharing.count)
        qsort_r(diff->sharing.items, diff->sharing.count, sizeof *diff->sharing.items, order_sharing, diff);
    return 0;
}

int stallmap_diff_new(const struct stallmap_profile *before, const struct stallmap_profile *after,
                      const struct stallmap_diff_options *options, struct stallmap_diff **diff,
                      struct stallmap_error *error)
{
    struct stallmap_diff_options own;
    TRY(sized_read(&own, sizeof own, options, error));
    if (!isfinite(own.noise))
        return fail(error, EINVAL, "the noise is not a number");
    struct stallmap_diff *made = calloc(1, sizeof *made);
    int status = made ? compare(made, before, after, own.noise, error) : fail_memory(error);
    if (status < 0)
        stallmap_diff_free(made);
    else
        *diff = made;
    return status;
}

void stallmap_diff_free(struct stallmap_diff *diff)
{
    if (!diff)
        return;
    vec_free(&diff->objects);
    vec_free(&diff->sharing);
    vec_free(&diff->failures);
    vec_free(&diff->warnings);
    intern_pool_free(&diff->pool);
    free(diff);
}

bool stallmap_diff_object(const struct stallmap_diff *diff, size_t index, struct stallmap_diff_object *object)
{
    if (index >= diff->objects.count)
        return false;
    const struct diff_object *row = &diff->objects.items[index];
    struct stallmap_diff_object described = {
        .name = latest_object(row)->name,
        .share_before = sample_share_on(diff, &row->cost, BEFORE),
        .share_after = sample_share_on(diff, &row->cost, AFTER),
        .seconds_before = seconds_on(diff, &row->cost, BEFORE),
        .seconds_after = seconds_on(diff, &row->cost, AFTER),
        .change = row->cost.change,
        .kind = latest_object(row)->kind,
    };
    sized_write(object, &described, sizeof described);
    return true;
}

const char *stallmap_diff_failure(const struct stallmap_diff *diff, size_t index)
{
    return index < diff->failures.count ? diff->failures.items[index] : NULL;
}

const char *stallmap_diff_warning(const struct stallmap_diff *diff, size_t index)
{
    return index < diff->warnings.count ? diff->warnings.items[index] : NULL;
}
