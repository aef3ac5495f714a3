/* Weighs samples. Weights of different samplers cannot be added, so each input has one primary sampler, from
 * which all shares come, and those of several inputs must measure the same thing. */
#include "analyze/tally.h"
#include "base/text.h"

#define KERNEL_TICK (4 * MILLISECOND) /* signals come no oftener, whatever was asked for */
#define WEIGHT_MAX (UINT64_C(1) << 44)

static enum stallmap_unit unit_of(enum stallmap_method method)
{
    return method == STALLMAP_METHOD_TIMER || method == STALLMAP_METHOD_SIGNAL ? STALLMAP_UNIT_CPU_TIME
           : method == STALLMAP_METHOD_EVENT                                   ? STALLMAP_UNIT_EVENTS
                                                                               : STALLMAP_UNIT_OPERATIONS;
}

static bool is_hardware(const struct sampler *sampler)
{
    return unit_of(sampler->method) == STALLMAP_UNIT_OPERATIONS;
}

/* Stores and instruction fetches are sampled beside loads, which are what a program waits for. */
static bool is_auxiliary(const struct sampler *sampler)
{
    return sampler->event && (strstr(sampler->event, "mem-stores") || strstr(sampler->event, "ibs_fetch"));
}

void samplers_begin_input(struct definitions *defined, const struct run_entry *run)
{
    defined->method = run->method;
    defined->period = MAX(run->frequency ? SECOND / run->frequency : MILLISECOND,
                          run->method == STALLMAP_METHOD_SIGNAL ? KERNEL_TICK : 1);
}

static bool same_event(const struct sampler *a, const struct sampler *b)
{
    return a->unit == b->unit && strcmp(a->event ?: "", b->event ?: "") == 0;
}

static bool measure_alike(const struct sampler *a, const struct sampler *b)
{
    return a->unit == STALLMAP_UNIT_CPU_TIME ? b->unit == a->unit
                                             : a->method == b->method && same_event(a, b);
}

static bool is_asked_for(const struct stallmap_profile *profile, const struct sampler *sampler)
{
    const char *asked = profile->options.event;
    /* "cycles" asks for "cycles:u" too. */
    return asked && sampler->event && starts_with(sampler->event, asked) &&
           strchr(":", sampler->event[strlen(asked)]);
}

static bool can_be_primary(const struct stallmap_profile *profile, const struct sampler *sampler)
{
    const struct tally *tally = profile->tally;
    if (profile->options.event)
        return is_asked_for(profile, sampler) &&
               (!profile->primary || measure_alike(profile->primary, sampler));
    if (tally->wanted_sampler || profile->primary)
        return measure_alike(tally->wanted_sampler ?: profile->primary, sampler);
    return sampler->unit == STALLMAP_UNIT_CPU_TIME ||
           (sampler->method == tally->defined.method && !is_auxiliary(sampler));
}

static struct sampler *new_sampler(struct stallmap_profile *profile, const struct sampler_entry *entry)
{
    struct sampler *sampler = arena_new(&profile->arena, struct sampler);
    if (!sampler || !vec_push(&profile->samplers, sampler) ||
        (entry->event && !(sampler->event = intern(&profile->pool, entry->event))))
        return NULL;
    sampler->method = stallmap_method_name(entry->method) ? entry->method : STALLMAP_METHOD_EVENT;
    sampler->unit = entry->unit <= STALLMAP_UNIT_OPERATIONS ? entry->unit : STALLMAP_UNIT_EVENTS;
    sampler->sees_kernel = entry->sees_kernel;
    sampler->period = profile->tally->defined.period;
    struct input *input = current_input(profile);
    if (!input->primary && can_be_primary(profile, sampler)) {
        sampler->primary = true;
        input->primary = sampler;
        profile->primary = profile->primary ?: sampler;
    }
    /* Any counter may come with levels and latencies, but those of two cannot be added. */
    const struct sampler *first = profile->tally->hardware_sampler;
    sampler->shows_sharing = sampler->primary || is_hardware(sampler);
    bool has_details = (is_hardware(sampler) && !is_auxiliary(sampler)) ||
                       (sampler->primary && sampler->unit != STALLMAP_UNIT_CPU_TIME);
    sampler->gives_hardware = has_details && (!first || measure_alike(first, sampler));
    if (sampler->gives_hardware)
        profile->tally->hardware_sampler = sampler;
    return sampler;
}

int samplers_define(struct stallmap_profile *profile, const struct sampler_entry *entry,
                    struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    if (entry->id != defined->samplers.count + 1)
        return undefined("sampler", entry->id, error);
    struct sampler *sampler = new_sampler(profile, entry);
    return sampler && vec_push(&defined->samplers, sampler) ? 0 : fail_memory(error);
}

int samplers_look_up(struct stallmap_profile *profile, struct named_sample *sample,
                     struct stallmap_error *error)
{
    struct definitions *defined = &profile->tally->defined;
    const struct sample_entry *entry = sample->entry;
    if (entry->sampler > defined->samplers.count)
        return fail(error, EBADMSG, "sampler %u is used before it is defined", entry->sampler);
    if (!entry->sampler && !defined->implied_sampler &&
        !(defined->implied_sampler = new_sampler(
              profile, &(struct sampler_entry){.method = defined->method, .unit = unit_of(defined->method)})))
        return fail_memory(error);
    sample->sampler = entry->sampler ? defined->samplers.items[entry->sampler - 1] : defined->implied_sampler;
    return 0;
}

void samplers_weigh(struct named_sample *sample)
{
    const struct sample_entry *entry = sample->entry;
    struct sampler *sampler = sample->sampler;
    /* perf gives no period for a clock that ran at a frequency, unless it is asked to. */
    bool lacks_period = sampler->unit == STALLMAP_UNIT_CPU_TIME && entry->weight <= 1;
    sampler->samples++;
    sampler->sees_kernel |= (entry->flags & STALLMAP_SAMPLE_KERNEL) != 0;
    sample->weight =
        (double)(int64_t)(lacks_period ? sampler->period : MIN(MAX(entry->weight, 1), WEIGHT_MAX));
    sample->sum = (struct sample_sum){sampler->primary, sampler->primary ? sample->weight : 0};
}

static int preference_for(const struct sampler *sampler)
{
    if (!sampler || !sampler->samples)
        return 0;
    return sampler->unit == STALLMAP_UNIT_CPU_TIME ? 3 : is_auxiliary(sampler) ? 1 : 2;
}

const struct sampler *samplers_find_better(const struct stallmap_profile *profile)
{
    const struct sampler *used = NULL, *best = NULL;
    VEC_EACH (sampler, &profile->samplers) {
        used = (*sampler)->primary && preference_for(*sampler) > preference_for(used) ? *sampler : used;
        best = preference_for(*sampler) > preference_for(best) ? *sampler : best;
    }
    return !profile->options.event && preference_for(best) > preference_for(used) ? best : NULL;
}

static const char *name_of(const struct sampler *sampler)
{
    return sampler->event ?: stallmap_method_name(sampler->method);
}

bool samplers_finish(struct stallmap_profile *profile)
{
    enum { LISTED_MAX = 8 };
    if (!profile->primary)
        return true;
    profile->run.method = profile->primary->method;

    const char *others = "";
    size_t listed = 0;
    uint64_t left_out = 0;
    VEC_EACH (each, &profile->samplers) {
        const struct sampler *sampler = *each;
        /* Hardware that runs beside the timer is not left out: it joins the timer's objects. */
        if (sampler->primary || !sampler->samples ||
            (is_hardware(sampler) && (sampler->gives_hardware || is_auxiliary(sampler))))
            continue;
        left_out += sampler->samples;
        if (others && !strstr(others, name_of(sampler)) && listed++ < LISTED_MAX)
            others = arena_format(&profile->arena, "%s%s%s", others, *others ? ", " : "", name_of(sampler));
    }
    return !left_out ||
           (others &&
            add_message(&profile->warnings,
                        arena_format(&profile->arena,
                                     "this shows the samples of %s; %s of %s measure something else and are "
                                     "left out (--event NAME chooses)",
                                     name_of(profile->primary), count_text(left_out).text, others)));
}
