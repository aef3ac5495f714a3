#include "count/metrics.h"

#include "base/error.h"

#include <math.h>

enum { DEEPEST_METRIC = 100 };

/* Where a term's value comes from. */
enum term_source { CONSTANT, FROM_EVENT, FROM_METRIC, FROM_DURATION, FROM_SHARE };

static int bind_metric(struct metrics *metrics, const struct metric_definition *definition, size_t *index,
                       struct stallmap_error *error);

static int find_definition(struct metrics *metrics, const char *name, const char *pmu,
                           const struct metric_definition **found, struct stallmap_error *error)
{
    *found = NULL;
    VEC_EACH (own, &metrics->own)
        if (strcmp((*own)->name, name) == 0)
            *found = *own;
    const struct metric_definition *all = NULL;
    size_t count = 0;
    if (!*found)
        TRY(events_metrics(metrics->names, &all, &count, error));
    for (size_t i = 0; i < count; i++)
        if (strcmp(all[i].name, name) == 0 && (!*found || strcmp(all[i].pmu, pmu) == 0))
            *found = &all[i];
    return 0;
}

static bool find_event(const event_list *events, const char *name, size_t *index)
{
    for (*index = 0; *index < events->count; ++*index)
        if (strcasecmp(events->items[*index].name, name) == 0)
            return true;
    return false;
}

/* In the metric of one core type, a bare name means the event of that type. */
static bool keep_core_type(struct resolved_event *event, const char *pmu)
{
    size_t kept = 0, before = event->parts.count;
    VEC_EACH (part, &event->parts)
        if (!part->hybrid || strcmp(part->pmu, pmu) == 0)
            event->parts.items[kept++] = *part;
    event->parts.count = kept ? kept : before;
    return event->parts.count < before;
}

static int bind_event(struct metrics *metrics, const char *name, const char *pmu, size_t *index,
                      struct stallmap_error *error)
{
    event_list *events = metrics->events;
    name = strcmp(name, "TSC") == 0 ? "msr/tsc/" : name;
    if (!*pmu && find_event(events, name, index))
        return 0;
    size_t last = events->count;
    TRY(events_resolve(metrics->names, name, events, error));
    if (events->count != last + 1)
        return fail(error, EINVAL, "%s is not one event", name);
    struct resolved_event *event = &events->items[last];
    if (*pmu && keep_core_type(event, pmu)) {
        const char *qualified = intern_format(&metrics->strings, "%s/%s/", pmu, name);
        if (!qualified)
            return fail_memory(error);
        event->name = qualified;
    }
    if (find_event(events, event->name, index) && *index < last)
        event_list_truncate(events, last);
    return 0;
}

/* How many things count the event: 0 if the machine lacks it. */
static int count_sources(struct metrics *metrics, const char *name, double *count,
                         struct stallmap_error *error)
{
    event_list found = {0};
    int status = events_resolve(metrics->names, name, &found, NULL);
    *count = found.count && !found.items[0].missing ? (double)MAX(found.items[0].parts.count, 1) : 0;
    event_list_free(&found);
    return status == -ENOMEM ? fail_memory(error) : 0;
}

static int bind_constant(struct metrics *metrics, struct expression_term *term, struct stallmap_error *error)
{
    if (term->kind == TERM_CPU_IS)
        term->value = cpu_matches(events_cpu(metrics->names), term->name);
    if (term->kind == TERM_HAS_EVENT || term->kind == TERM_SOURCE_COUNT)
        TRY(count_sources(metrics, term->name, &term->value, error));
    if (term->kind == TERM_HAS_EVENT)
        term->value = term->value > 0;
    if (term->kind != TERM_LITERAL)
        return 0;
    if (literal_of_share(term->name, &(struct machine_share){NAN, NAN, NAN, NAN}, &term->value))
        term->source = FROM_SHARE;
    else if (!literal_of_machine(term->name, metrics, &term->value))
        return fail(error, EINVAL, "there is no #%s", term->name);
    return 0;
}

// NOLINTBEGIN(misc-no-recursion): DEEPEST_METRIC bounds it
static int bind_name(struct metrics *metrics, struct expression_term *term, const char *pmu,
                     struct stallmap_error *error)
{
    term->source = strcasecmp(term->name, "duration_time") == 0 ? FROM_DURATION : FROM_EVENT;
    if (term->source == FROM_DURATION || (!*pmu && find_event(metrics->events, term->name, &term->index)))
        return 0;
    const struct metric_definition *inner;
    TRY(find_definition(metrics, term->name, pmu, &inner, error));
    if (inner && !vec_contains(&metrics->under_way, inner)) {
        term->source = FROM_METRIC;
        return bind_metric(metrics, inner, &term->index, error);
    }
    int status = bind_event(metrics, term->name, pmu, &term->index, error);
    return status == -ENOENT && inner ? fail(error, ELOOP, "%s is defined in terms of itself", term->name)
                                      : status;
}

static int bind_terms(struct metrics *metrics, struct metric *metric, struct stallmap_error *error)
{
    TRY(expression_parse(metric->definition->expression, &metric->expression, error));
    VEC_EACH (term, &metric->expression.terms)
        TRY(bind_constant(metrics, term, error));
    expression_mark_needed(&metric->expression);
    VEC_EACH (term, &metric->expression.terms) {
        int status = term->needed && term->kind == TERM_NAME
                         ? bind_name(metrics, term, metric->definition->pmu, error)
                         : 0;
        /* A vendor's metric may use a PMU that this machine lacks. In the user's own, that is a typo. */
        if ((status == -ENOENT || status == -EINVAL || status == -EOPNOTSUPP) && term->source == FROM_EVENT &&
            !vec_contains(&metrics->own, metric->definition)) {
            metric->missing =
                status == -EOPNOTSUPP
                    ? intern(&metrics->strings, error->message)
                    : intern_format(&metrics->strings, "it needs %s, which this machine lacks", term->name);
            return metric->missing ? 0 : fail_memory(error);
        }
        TRY(status);
    }
    return 0;
}

static int bind_metric(struct metrics *metrics, const struct metric_definition *definition, size_t *index,
                       struct stallmap_error *error)
{
    for (*index = 0; *index < metrics->list.count; ++*index)
        if (metrics->list.items[*index].definition == definition)
            return 0;
    if (metrics->under_way.count >= DEEPEST_METRIC)
        return fail(error, E2BIG, "metrics use each other more than %d deep", DEEPEST_METRIC);
    struct metric metric = {.definition = definition, .label = definition->name};
    if (*definition->pmu)
        metric.label = intern_format(&metrics->strings, "%s/%s/", definition->pmu, definition->name);
    if (!metric.label || !vec_push(&metrics->under_way, definition))
        return fail_memory(error);
    struct stallmap_error cause;
    int status = bind_terms(metrics, &metric, &cause);
    metrics->under_way.count--;
    *index = metrics->list.count;
    if (!status && vec_push(&metrics->list, metric))
        return 0;
    expression_free(&metric.expression);
    if (!status)
        return fail_memory(error);
    bool names_metric = starts_with(cause.message, "metric ");
    return names_metric ? fail(error, -status, "%s", cause.message)
                        : fail(error, -status, "metric %s: %s", definition->name, cause.message);
}
// NOLINTEND(misc-no-recursion)

static int show(struct metrics *metrics, const struct metric_definition *definition,
                struct stallmap_error *error)
{
    size_t index;
    TRY(bind_metric(metrics, definition, &index, error));
    metrics->list.items[index].shown = true;
    return 0;
}

/* "page-faults" is read as a subtraction, and the unknown event "page" would say little. */
static int check_hyphens(struct metrics *metrics, const struct metric_definition *definition,
                         struct stallmap_error *error)
{
    AUTO_FREE char *copy = strdup(definition->expression);
    for (char *rest = copy, *word; (word = strsep(&rest, " \t\n+*/%()<>|&^,"));) {
        event_list found = {0};
        bool is_event = strchr(word, '-') && events_resolve(metrics->names, word, &found, NULL) == 0;
        event_list_free(&found);
        if (is_event)
            return fail(error, EINVAL, "metric %s: a - subtracts, so write \\- within the name %s",
                        definition->name, word);
    }
    return 0;
}

static int add_own(struct metrics *metrics, const char *request, const char *equals,
                   struct stallmap_error *error)
{
    int length = (int)strcspn(request, " =");
    if (!length || request + length + strspn(request + length, " ") != equals)
        return fail(error, EINVAL, "write a metric of your own as NAME=EXPRESSION, not '%s'", request);
    struct metric_definition wanted = {.name = intern_format(&metrics->strings, "%.*s", length, request),
                                       .expression = intern(&metrics->strings, equals + 1),
                                       .pmu = "",
                                       .unit = "",
                                       .scale = 1};
    const struct metric_definition *definition = arena_copy(&metrics->strings.arena, &wanted, sizeof wanted);
    if (!wanted.name || !wanted.expression || !definition || !vec_push(&metrics->own, definition))
        return fail_memory(error);
    int status = show(metrics, definition, error);
    if (status == -ENOENT)
        TRY(check_hyphens(metrics, definition, error));
    return status;
}

static bool is_in_group(const struct metric_definition *definition, const char *name)
{
    for (const char *group = definition->groups; *group; group += strspn(group, "; ")) {
        size_t length = strcspn(group, ";");
        if (length == strlen(name) && strncasecmp(group, name, length) == 0)
            return true;
        group += length;
    }
    return false;
}

static int add_named(struct metrics *metrics, const char *name, struct stallmap_error *error)
{
    const struct metric_definition *all;
    size_t count, found = 0;
    TRY(events_metrics(metrics->names, &all, &count, error));
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(all[i].name, name) == 0 || is_in_group(&all[i], name)) {
            TRY(show(metrics, &all[i], error));
            found++;
        }
    }
    if (!count)
        return fail(error, ENOENT,
                    "there is no metric %s: no catalogue has metrics for %s; name one with --catalog", name,
                    events_cpu(metrics->names)->id);
    return found ? 0
                 : fail(error, ENOENT, "there is no metric or group %s; `stallmap list` shows them", name);
}

int metrics_add(struct metrics *metrics, const char *request, struct stallmap_error *error)
{
    const char *equals = strchr(request, '=');
    if (equals)
        return add_own(metrics, request + strspn(request, " "), equals, error);
    AUTO_FREE char *copy = strdup(request);
    if (!copy)
        return fail_memory(error);
    char *rest, *name = strtok_r(copy, ", ", &rest);
    if (!name)
        return fail(error, EINVAL, "the list of metrics is empty");
    for (; name; name = strtok_r(NULL, ", ", &rest))
        TRY(add_named(metrics, name, error));
    return 0;
}

void metrics_free(struct metrics *metrics)
{
    VEC_EACH (metric, &metrics->list)
        expression_free(&metric->expression);
    vec_free(&metrics->list);
    vec_free(&metrics->own);
    vec_free(&metrics->under_way);
    intern_pool_free(&metrics->strings);
}

/* A metric is only as good as the worst of what it uses. */
static void take_input(struct stallmap_stat_result *result, const struct stallmap_stat_result *input)
{
    if (input->status > MAX(result->status, STALLMAP_ESTIMATED))
        result->note = input->note;
    result->status = MAX(result->status, input->status);
    result->counted_share = MIN(result->counted_share, input->counted_share);
    result->user_only |= input->user_only;
}

static void evaluate(struct metrics *metrics, struct metric *metric,
                     const struct stallmap_stat_result *events, double seconds,
                     const struct machine_share *share)
{
    struct stallmap_stat_result *result = &metric->result;
    VEC_EACH (term, &metric->expression.terms) {
        if (term->source == FROM_EVENT) {
            term->value = events[term->index].value;
            take_input(result, &events[term->index]);
        } else if (term->source == FROM_METRIC) {
            const struct metric *inner = &metrics->list.items[term->index];
            term->value = inner->result.value / inner->definition->scale;
            take_input(result, &inner->result);
        } else if (term->source == FROM_DURATION) {
            term->value = seconds;
        } else if (term->source == FROM_SHARE) {
            literal_of_share(term->name, share, &term->value);
        }
    }
    if (result->status > STALLMAP_ESTIMATED)
        return;
    result->value = expression_evaluate(&metric->expression) * metric->definition->scale;
    if (!isfinite(result->value)) {
        result->value = NAN;
        result->status = STALLMAP_NOT_COUNTED;
        result->note = "it divides by zero, or needs a fact that this machine does not give";
    }
}

void metrics_evaluate(struct metrics *metrics, const struct stallmap_stat_result *events, double seconds,
                      const struct machine_share *share)
{
    VEC_EACH (metric, &metrics->list) {
        metric->result = (struct stallmap_stat_result){.name = metric->label,
                                                       .unit = metric->definition->unit,
                                                       .note = metric->missing,
                                                       .value = NAN,
                                                       .counted_share = !metric->missing,
                                                       .status = metric->missing ? STALLMAP_NOT_SUPPORTED : 0,
                                                       .is_metric = true};
        if (!metric->missing)
            evaluate(metrics, metric, events, seconds, share);
    }
}
