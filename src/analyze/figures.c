#include "analyze/figures.h"

int cache_level_for(const struct stallmap_profile *profile, uint64_t bytes)
{
    const uint64_t *sizes = profile->run.cache_sizes;
    int level = 1;
    while (level <= 3 && bytes > sizes[level - 1])
        level++;
    return sizes[0] ? level : 0;
}

double cost_of(const struct stallmap_profile *profile, const struct object *object, struct sample_sum samples)
{
    return profile->time.by_latency ? object->weight * fraction_of(object->samples, samples) : samples.weight;
}

double cost_share(const struct stallmap_profile *profile, const struct object *object,
                  struct sample_sum samples)
{
    return time_share(profile, cost_of(profile, object, samples));
}

double ranking_share(const struct stallmap_profile *profile, const struct object *object,
                     struct sample_sum samples)
{
    return share_of(profile, (struct sample_sum){samples.count, cost_of(profile, object, samples)});
}

double field_part(const struct stallmap_profile *profile, const struct object *object,
                  const struct field *field)
{
    return profile->time.by_latency && field->hardware ? field->hardware->cycles / object->hardware.cycles
                                                       : fraction_of(object->samples, field->samples);
}

double field_time_share(const struct stallmap_profile *profile, const struct object *object,
                        const struct field *field)
{
    return time_share(profile, data_weight(object)) * field_part(profile, object, field);
}

double remote_share(const struct object *object)
{
    return object->with_node.count ? fraction_of(object->with_node, object->remote) : NAN;
}

double huge_page_share(const struct object *object)
{
    return object->resident_bytes ? (double)object->huge_bytes / (double)object->resident_bytes : NAN;
}

bool is_approximate(const struct stallmap_profile *profile, const struct object *object)
{
    return samples_time(profile) && fraction_of(object->samples, object->writes) > 0.5;
}

bool has_rough_time(const struct stallmap_profile *profile, const struct object *object)
{
    bool mostly_kernel = object->kernel_weight * 2 > object->weight;
    return object->scaled || (mostly_kernel ? profile->time.estimated : is_approximate(profile, object));
}

double estimated_overhead(const struct stallmap_profile *profile)
{
    const struct overhead_totals *cost = &profile->totals.overhead;
    double all = (double)cost->timer + (double)cost->probes + (double)cost->tracker + (double)cost->recorder;
    /* The few samples of a brief run say too little. */
    bool brief = !cost->program || (double)cost->program + (double)cost->tracker < 0.1 * SECOND;
    return brief ? NAN : all / (double)cost->program;
}

bool memory_is_no_problem(const struct stallmap_profile *profile)
{
    VEC_EACH (advice, &profile->advice)
        if (advice->kind != ADVICE_SPINNING && advice->share >= COMMON_SHARE_MIN)
            return false;
    return profile->time.memory_share < MEMORY_MATTERS;
}

double times_mean(const struct stallmap_profile *profile, struct sample_sum all, struct sample_sum one)
{
    return all.count ? one.weight / (all.weight / (double)profile->inputs.count) : NAN;
}

struct per_input per_input_of(const struct stallmap_profile *profile, const struct object *object)
{
    const struct spread *spread = &object->spread;
    double count = (double)object->samples.count;
    bool in_all = spread->inputs >= profile->inputs.count;
    return (struct per_input){
        .least = in_all ? (uint64_t)llround(fraction_of(object->samples, spread->least) * count) : 0,
        .most = (uint64_t)llround(fraction_of(object->samples, spread->most) * count),
        .mean = count / (double)profile->inputs.count,
        .imbalance = times_mean(profile, object->samples, spread->most),
    };
}

double deviation_over_inputs(const struct stallmap_profile *profile, double sum, double squares)
{
    double count = (double)profile->inputs.count;
    return count > 1 ? sqrt(fmax(0, squares - sum * sum / count) / (count - 1)) : 0;
}

/* Ranks that wait by spinning all use the same CPU time, so imbalance shows only object by object. */
const struct object *most_uneven_object(const struct stallmap_profile *profile)
{
    const struct object *worst = NULL;
    double largest = 0.1; /* the excess of one rank, as a share of a mean rank's samples */
    for (size_t i = 0; i < profile->sampled_objects; i++) {
        const struct object *object = profile->objects.items[i];
        struct per_input samples = per_input_of(profile, object);
        double excess = (samples.imbalance - 1) * share_of(profile, object->samples);
        bool beyond_chance = samples.imbalance - 1 > 0.25 + 4 / sqrt(samples.mean);
        if (object->named && beyond_chance && excess > largest) {
            worst = object;
            largest = excess;
        }
    }
    return worst && profile->inputs.items[worst->spread.most_in].rank ? worst : NULL;
}
