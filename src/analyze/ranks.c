/* What differs between the inputs of a profile: the ranks of a job, or repeated runs. */
#include "analyze/tally.h"

enum { MISSING_LISTED = 4 };

static bool update_spread(struct stallmap_profile *profile, struct object *object, size_t index)
{
    struct input *input = &profile->inputs.items[index];
    struct spread *spread = &object->spread;
    struct sample_sum samples = sum_minus(object->samples, spread->counted);
    if (!samples.count)
        return true;
    struct input_weight own = {spread->per_input, index, samples.weight};
    if (!(spread->per_input = arena_copy(&profile->arena, &own, sizeof own)))
        return false;
    spread->counted = object->samples;
    spread->squares += samples.weight * samples.weight;
    spread->least = spread->inputs++ && spread->least.weight <= samples.weight ? spread->least : samples;
    if (samples.weight > spread->most.weight) {
        spread->most = samples;
        spread->most_in = index;
    }
    if (samples.weight > input->hottest_samples.weight) {
        input->hottest = object;
        input->hottest_samples = samples;
    }
    return true;
}

bool ranks_end_input(struct stallmap_profile *profile)
{
    VEC_EACH (object, &profile->tally->defined.objects)
        if (!update_spread(profile, *object, profile->inputs.count - 1))
            return false;
    return true;
}

/* A file from an earlier job, or a rank that wrote to another host's disk, is easily overlooked. */
bool ranks_check_job(struct stallmap_profile *profile)
{
    uint32_t size = profile->inputs.items->job_size;
    struct table seen = {.row_size = sizeof(uint64_t), .key_size = sizeof(uint64_t)};
    bool fits = true, one_job = true;
    VEC_EACH (input, &profile->inputs) {
        one_job &= input->job_size == size;
        if (input->rank)
            fits = fits && table_get(&seen, &(uint64_t){strtoull(input->rank, NULL, 10)}, NULL);
    }
    size_t missing = size > seen.count && profile->inputs.count > 1 ? size - seen.count : 0, listed = 0;
    const char *list = "";
    for (uint64_t rank = 0; list && listed < MIN(missing, MISSING_LISTED); rank++)
        if (!table_find(&seen, &rank))
            list = arena_format(&profile->arena, "%s%s%u", list, listed++ ? ", " : "", (unsigned)rank);
    table_free(&seen);
    if (!fits || !list)
        return false;
    if (!one_job)
        return add_message(
            &profile->warnings,
            "the files come from jobs of different sizes: some may be left from an earlier one");
    return !missing ||
           add_message(&profile->warnings,
                       arena_format(&profile->arena, "%zu of the job's %u ranks %s no file here: %s%s",
                                    missing, size, missing == 1 ? "has" : "have", list,
                                    missing > listed ? " and more" : ""));
}
