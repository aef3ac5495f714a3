/* Counts what only a hardware sampler knows: levels, latencies and TLB results. Its samples come here whether
 * it is the primary sampler or runs beside the timer, and join the same objects and instructions. */
#include "analyze/hardware.h"

#include "analyze/tally.h"

enum { SAMPLES_FOR_SOURCE = 5, SAMPLES_FOR_VERDICT = 100, HIT_CYCLES = 4, MISS_CYCLES = 30 };

static void count_fetch(const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct location *location = sample->location;
    location->fetches++;
    location->fetch_misses += entry->level > STALLMAP_LEVEL_L1;
    location->fetch_tlb_misses += entry->tlb == STALLMAP_TLB_MISS;
    location->fetch_latency += entry->latency;
}

static uint32_t level_of(const struct sample_entry *entry)
{
    return entry->level < LEVELS ? entry->level : STALLMAP_LEVEL_UNKNOWN;
}

/* Some hardware gives no latency for a hit or a store. Those must not vanish. */
static double cycles_of(const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    uint32_t latency = entry->flags & STALLMAP_SAMPLE_LATENCY ? entry->latency : 0;
    return sample->weight * MAX(latency, own_object(sample) != NULL);
}

static void add_access(struct hardware_sums *sums, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct sample_sum one = {1, sample->weight};
    sum_add(&sums->samples, one);
    sum_add(&sums->by_level[level_of(entry)], one);
    sum_add(&sums->by_tlb[entry->tlb < TLB_RESULTS ? entry->tlb : STALLMAP_TLB_UNKNOWN], one);
    sums->hitm += (entry->flags & STALLMAP_SAMPLE_HITM) != 0;
    sums->cycles += cycles_of(sample);
    if (entry->flags & STALLMAP_SAMPLE_LATENCY) {
        sums->with_latency++;
        sums->latency += entry->latency;
        sums->with_latency_by_level[level_of(entry)]++;
        sums->latency_by_level[level_of(entry)] += entry->latency;
    }
}

bool hardware_count(struct stallmap_profile *profile, const struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct sample_sum one = {1, sample->weight};
    if (entry->flags & STALLMAP_SAMPLE_FETCH)
        count_fetch(sample);
    bool has_details = entry->level || entry->tlb || entry->flags & STALLMAP_SAMPLE_LATENCY;
    if (!sample->sampler->gives_hardware && !(sample->sampler->primary && has_details))
        return true;
    if (entry->flags & STALLMAP_SAMPLE_FETCH) {
        sum_add(&profile->hardware.samples, one);
        return true;
    }
    struct object *object = own_object(sample);
    add_access(object ? &object->hardware : &profile->hardware, sample);
    struct hardware_sums *of_field = NULL;
    if (object && !fields_hardware_sums(profile->tally, sample, &of_field))
        return false;

    if (of_field)
        add_access(of_field, sample);
    bool has_latency = entry->flags & STALLMAP_SAMPLE_LATENCY;
    if (has_latency)
        sum_add(&profile->by_latency[entry->latency ? 32 - __builtin_clz(entry->latency) : 0], one);
    else if (!object || !sample->sampler->primary)
        return true;
    struct use *use = use_of(profile->tally, object, sample->location);
    if (!use)
        return false;
    use->latency += has_latency ? entry->latency : 0;
    use->cycles += cycles_of(sample);
    return true;
}

void hardware_finish(struct stallmap_profile *profile)
{
    VEC_EACH (object, &profile->objects)
        hardware_sums_add(&profile->hardware, &(*object)->hardware);
}

const struct sampler *hardware_sampler(const struct stallmap_profile *profile)
{
    VEC_EACH (sampler, &profile->samplers)
        if ((*sampler)->gives_hardware && profile->hardware.samples.count)
            return *sampler;
    return NULL;
}

/* A count of operations would bury a pointer chase, which has few. The sum of the weights stays as it is. */
void hardware_weigh_paths(struct stallmap_profile *profile)
{
    struct tally *tally = profile->tally;
    profile->time.by_latency = !samples_time(profile) && profile->hardware.latency;
    if (!profile->time.by_latency)
        return;
    TABLE_EACH (struct call_path, path, &tally->paths) {
        const struct use *use =
            table_find(&tally->uses, &(struct use_key){path->key.object, path->key.location});
        path->weight = use ? profile->samples.weight * use->cycles / profile->hardware.cycles *
                                 fraction_of(use->samples, path->samples)
                           : 0;
    }
}

static bool is_near(size_t level)
{
    return level == STALLMAP_LEVEL_L1 || level == STALLMAP_LEVEL_L2;
}

struct data_source data_source_of(const struct hardware_sums *sums)
{
    struct data_source source = {.latency = NAN};
    double most = 0, near = 0, far = 0;
    for (size_t level = STALLMAP_LEVEL_L1; level < LEVELS && sums->samples.count >= SAMPLES_FOR_SOURCE;
         level++) {
        uint64_t timed = sums->with_latency_by_level[level];
        double latency = timed ? (double)sums->latency_by_level[level] / (double)timed : NAN;
        double share = fraction_of(sums->samples, sums->by_level[level]);
        double cycles = share * fmax(latency, is_near(level) ? HIT_CYCLES : MISS_CYCLES);
        *(is_near(level) && !(latency >= MISS_CYCLES) ? &near : &far) += cycles;
        if (cycles > most)
            source = (struct data_source){(enum stallmap_level)level, share, latency, false};
        most = fmax(most, cycles);
    }
    if (!source.level && sums->with_latency >= SAMPLES_FOR_SOURCE)
        source.latency = mean_latency(sums);
    far += MISS_CYCLES * (fraction_of(sums->samples, sums->by_tlb[STALLMAP_TLB_MISS]) +
                          fraction_of(sums->samples, sums->by_level[STALLMAP_LEVEL_UNKNOWN]));
    source.only_hits = sums->samples.count >= SAMPLES_FOR_VERDICT && !sums->hitm && far * 4 < near;
    return source;
}

/* A large sweep hits too, where the prefetcher has gone ahead, and is still bound by memory. */
bool only_hits(const struct stallmap_profile *profile, const struct hardware_sums *sums,
               const struct behaviour *behaviour)
{
    bool prefetched = exceeds_l2(profile, behaviour->footprint) && !is_unordered(behaviour->pattern);
    return !prefetched && data_source_of(sums).only_hits;
}

/* Where the timer finds much waiting for loads from large data, the hardware must see some too. */
bool hardware_compare_with_timer(struct stallmap_profile *profile)
{
    const struct sampler *sampler = hardware_sampler(profile);
    struct sample_sum timed = {0}, seen = {0};
    double cycles = 0;
    VEC_EACH (each, &profile->objects) {
        const struct object *object = *each;
        if (!exceeds_l2(profile, object->behaviour.footprint) ||
            object->behaviour.pattern == PATTERN_SEQUENTIAL)
            continue;
        sum_add(&timed, sum_minus(object->samples, object->writes));
        sum_add(&seen, object->hardware.samples);
        cycles += object->hardware.cycles;
    }
    double by_timer = time_share(profile, timed.weight),
           by_hardware = cycles / fmax(1, profile->hardware.cycles);
    if (!sampler || sampler->primary ||
        MIN(timed.count, profile->hardware.samples.count) < SAMPLES_FOR_VERDICT || by_timer < 0.25 ||
        fmax(by_hardware, fraction_of(profile->hardware.samples, seen)) > by_timer / 20)
        return true;
    return add_message(
        &profile->notes,
        arena_format(&profile->arena,
                     "The samplers disagree: the timer finds %.0f%% of the time at large data, "
                     "where %s finds %.0f%% of the latency. Shares are the timer's; doubt the "
                     "levels and latencies, and run `stallmap doctor --selftest`.",
                     100 * by_timer, stallmap_method_name(sampler->method), 100 * by_hardware));
}
