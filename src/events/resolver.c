/* The handle, and how a source adds what it found. */
#include "events/resolver.h"

#include "base/sized.h"
#include "events/catalog.h"

#include <stdarg.h>

static int choose_cpu(struct stallmap_events *events, const char *id, struct stallmap_error *error)
{
    struct cpu_identity own = cpu_identify(events->machine);
    TRY(cpu_identity_parse(id, &events->cpu, error));
    events->cpu_is_known = true;
    events->foreign = machine_is_live(events->machine) && strcmp(own.id, events->cpu.id) != 0;
    return 0;
}

static int choose_catalogs(struct stallmap_events *events, const char *const *folders,
                           struct stallmap_error *error)
{
    for (; *folders; folders++) {
        char *copy = strdup(*folders);
        if (!copy || !vec_push(&events->catalog_folders, copy)) {
            free(copy);
            return fail_memory(error);
        }
        TRY(catalog_folder_check(copy, error));
    }
    return 0;
}

int stallmap_events_open(const struct stallmap_events_options *options, struct stallmap_events **result,
                         struct stallmap_error *error)
{
    struct stallmap_events_options chosen;
    TRY(sized_read(&chosen, sizeof chosen, options, error));
    struct stallmap_events *events = calloc(1, sizeof *events);
    if (!events)
        return fail_memory(error);
    events->machine = chosen.machine;
    int status = chosen.cpu ? choose_cpu(events, chosen.cpu, error) : 0;
    if (status == 0 && chosen.catalogs)
        status = choose_catalogs(events, chosen.catalogs, error);
    if (status < 0)
        stallmap_events_close(events);
    else
        *result = events;
    return status;
}

void stallmap_events_close(struct stallmap_events *events)
{
    if (!events)
        return;
    pmus_free(&events->pmus);
    catalogs_free(events->catalogs);
    name_list_free(&events->catalog_folders);
    intern_pool_free(&events->strings);
    free(events);
}

const struct stallmap_machine *events_machine(const struct stallmap_events *events)
{
    return events->machine;
}

const struct cpu_identity *events_cpu(struct stallmap_events *events)
{
    if (!events->cpu_is_known)
        events->cpu = cpu_identify(events->machine);
    events->cpu_is_known = true;
    return &events->cpu;
}

const char *keep(struct stallmap_events *events, const char *format, ...)
{
    char *text;
    const char *kept = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) >= 0) {
        kept = intern(&events->strings, text);
        free(text);
    }
    va_end(arguments);
    events->out_of_memory |= !kept;
    return kept ? kept : "";
}

void event_list_truncate(event_list *list, size_t count)
{
    for (; list->count > count; list->count--)
        vec_free(&list->items[list->count - 1].parts);
}

void event_list_free(event_list *list)
{
    event_list_truncate(list, 0);
    vec_free(list);
}

bool lookup_allows(const struct lookup *lookup, const char *pmu_name)
{
    VEC_EACH (pmu, &lookup->only)
        if (pmu_answers_to(*pmu, pmu_name))
            return true;
    return !lookup->only.count;
}

const struct term *lookup_term(const struct lookup *lookup, const char *key)
{
    VEC_EACH (term, &lookup->terms)
        if (same_word(term->key, key))
            return term;
    return NULL;
}

struct event_part *lookup_add_part(struct lookup *lookup, const struct pmu *pmu)
{
    static const id_list any_cpu;
    struct event *event = lookup->event;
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

static int add_on_pmu(struct lookup *lookup, const struct pmu *pmu, const term_list *terms, double scale)
{
    struct event_part *part = lookup_add_part(lookup, pmu);
    if (!part)
        return fail_memory(lookup->error);
    part->scale = scale;
    VEC_EACH (term, terms) {
        if (term->value && strcmp(term->value, "?") == 0) {
            if (!lookup_term(lookup, term->key))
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
    term_list terms = {0};
    pmu_list named = {0};
    int status = copy ? terms_split(copy, &terms, lookup->error) : fail_memory(lookup->error);
    if (!lookup->only.count)
        pmus_find(lookup->events, pmu_name, &named);
    VEC_EACH (pmu, lookup->only.count ? &lookup->only : &named) {
        if (status < 0 || (status > 0 && !lookup->event->parts.count))
            break;
        if (!lookup->only.count || pmu_answers_to(*pmu, pmu_name))
            status = add_on_pmu(lookup, *pmu, &terms, scale);
    }
    vec_free(&terms);
    vec_free(&named);
    return status;
}
