/* How a source of names adds what it found to an event. */
#include "events/resolver.h"

bool lookup_allows(const struct lookup *lookup, const char *pmu_name)
{
    VEC_EACH (pmu, &lookup->only)
        if (pmu_answers_to(*pmu, pmu_name))
            return true;
    return !lookup->only.count;
}

static bool user_gave_term(const struct lookup *lookup, const char *key)
{
    VEC_EACH (term, &lookup->terms)
        if (same_word(term->key, key))
            return true;
    return false;
}

struct event_part *lookup_add_part(struct lookup *lookup, const struct pmu *pmu)
{
    static const id_list any_cpu;
    struct resolved_event *event = lookup->event;
    struct event_part part = {
        .attr.size = sizeof part.attr, .source = lookup->source, .cpus = &any_cpu, .scale = 1};
    if (pmu) {
        part.layout = pmu;
        part.pmu = pmu->name;
        part.cpus = &pmu->cpus;
        part.uncore = pmu->uncore;
        part.hybrid = pmu->core && lookup->events->pmus.cores.count > 1;
        part.type_is_unknown = pmu->type < 0;
        part.attr.type = pmu->type < 0 ? 0 : (uint32_t)pmu->type;
        if (pmu->type < 0 && !event->missing)
            event->missing = keep(lookup->events, "this machine has no %s PMU", pmu->name);
    }
    return vec_push(&event->parts, part) ? &event->parts.items[event->parts.count - 1] : NULL;
}

int lookup_add_attr(struct lookup *lookup, const char *pmu_name, struct perf_event_attr attr)
{
    struct event_part *part = lookup_add_part(lookup, NULL);
    if (!part)
        return fail_memory(lookup->error);
    part->pmu = pmu_name;
    part->attr = attr;
    part->attr.size = sizeof attr;
    return 1;
}

static int add_on_pmu(struct lookup *lookup, const struct pmu *pmu, const term_list *terms, double scale)
{
    struct event_part *part = lookup_add_part(lookup, pmu);
    if (!part)
        return fail_memory(lookup->error);
    part->scale = scale;
    VEC_EACH (term, terms) {
        if (term->value && strcmp(term->value, "?") == 0) {
            if (!user_gave_term(lookup, term->key))
                return fail(lookup->error, EINVAL, "it needs a value for the term %s", term->key);
        } else if (!pmu_has_term(pmu, term->key)) {
            vec_free(&lookup->event->parts);
            return lookup_missing(lookup, "it needs the term %s, which this machine's %s PMU lacks",
                                  term->key, pmu->name);
        } else {
            TRY(term_apply(pmu, term, &part->attr, lookup->error));
        }
    }
    return 1;
}

int lookup_add_terms(struct lookup *lookup, const char *pmu_name, const char *text, double scale)
{
    if (!lookup_allows(lookup, pmu_name))
        return 0;
    AUTO_FREE char *copy = strdup(text);
    AUTO_VEC term_list terms = {0};
    AUTO_VEC pmu_list named = {0};
    int status = copy ? terms_split(copy, &terms, lookup->error) : fail_memory(lookup->error);
    if (!lookup->only.count)
        pmus_find(lookup->events, pmu_name, &named);
    VEC_EACH (pmu, lookup->only.count ? &lookup->only : &named) {
        if (status < 0 || (status > 0 && !lookup->event->parts.count))
            break;
        if (!lookup->only.count || pmu_answers_to(*pmu, pmu_name))
            status = add_on_pmu(lookup, *pmu, &terms, scale);
    }
    return status;
}
