/* Lists of events, and groups. */
#include "events/cha.h"
#include "events/resolver.h"

#include <ctype.h>

enum { LARGEST_GROUP = 1024 };

struct event_parser {
    struct stallmap_events *events;
    const char *text, *at;
    event_list *list;
    struct stallmap_error *error;
};

static int fail_here(const struct event_parser *parser, const char *cause)
{
    return fail(parser->error, EINVAL, "'%.300s', column %zu: %s", parser->text,
                (size_t)(parser->at - parser->text) + 1, cause);
}

static char peek(struct event_parser *parser)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

/* Commas between slashes and in quotes belong to the event. A breakpoint's slash stands alone. */
static size_t event_length(const char *text)
{
    bool has_terms = strncasecmp(text, "mem:", 4) != 0, in_terms = false, quoted = false;
    const char *end = text;
    for (; *end &&
           (quoted || (!strchr("{}", *end) && (in_terms || (*end != ',' && !isspace((unsigned char)*end)))));
         end++) {
        quoted ^= in_terms && *end == '\'';
        in_terms ^= has_terms && !quoted && *end == '/';
    }
    return (size_t)(end - text);
}

static int check_modifiers(const struct modifiers *modifiers, const struct resolved_event *event,
                           struct stallmap_error *error)
{
    if (modifiers->privilege_given && !modifiers->user && !modifiers->kernel && !modifiers->hypervisor)
        return fail(error, EINVAL, "it would count in no privilege level; add u=1 or k=1");
    if (event->parts.count && event->parts.items[0].uncore && (modifiers->precise || modifiers->most_precise))
        return fail(error, EINVAL, "an uncore event cannot be precise");
    return 0;
}

static int resolve_one(struct event_parser *parser, const char *name, const struct modifiers *inherited)
{
    char copy[LONGEST_EVENT + 1];
    struct stallmap_error cause = {0};
    struct resolved_event event = {.name = name, .unit = ""};
    /* Suggestions take a search of every name, so they are made only for a caller that reads them. */
    struct lookup lookup = {.events = parser->events,
                            .event = &event,
                            .modifiers = *inherited,
                            .error = parser->error ? &cause : NULL};
    snprintf(copy, sizeof copy, "%s", name);
    int status = lookup_event(&lookup, copy);
    if (status == 0)
        status = check_modifiers(&lookup.modifiers, &event, &cause);
    modifiers_apply(&lookup.modifiers, &event);
    vec_free(&lookup.only);
    vec_free(&lookup.terms);
    if (status == 0 && (parser->events->out_of_memory || !vec_push(parser->list, event)))
        status = fail_memory(&cause);
    if (status == 0)
        return 0;
    vec_free(&event.parts);
    if (strstr(cause.message, keep(parser->events, "'%s'", name)))
        return fail(parser->error, -status, "%s", cause.message);
    return fail(parser->error, -status, "'%.300s': %s", name, cause.message);
}

/* "sched:*:u" stands for each tracepoint that matches. Returns 0 if `name` is no such pattern. */
static int resolve_pattern(struct event_parser *parser, const char *name, const struct modifiers *inherited)
{
    char copy[LONGEST_EVENT + 1], *rest = copy;
    if (!strpbrk(name, "*?[") || strchr(name, '/') || !strchr(name, ':'))
        return 0;
    snprintf(copy, sizeof copy, "%s", name);
    const char *subsystem = strsep(&rest, ":"), *pattern = strsep(&rest, ":");
    AUTO_NAMES name_list names = {0};
    tracepoints_match(parser->events, subsystem, pattern, &names);
    VEC_EACH (match, &names)
        TRY(resolve_one(parser, keep(parser->events, "%s%s%s", *match, rest ? ":" : "", rest ? rest : ""),
                        inherited));
    return names.count > 0;
}

static int parse_event(struct event_parser *parser, const struct modifiers *inherited)
{
    peek(parser);
    size_t length = event_length(parser->at);
    if (!length)
        return fail_here(parser, *parser->at == '{' ? "groups cannot be nested" : "an event name is missing");
    if (length > LONGEST_EVENT)
        return fail_here(parser, "an event can be 1,024 bytes long at most");
    const char *name = keep(parser->events, "%.*s", (int)length, parser->at);
    parser->at += length;
    int status = resolve_pattern(parser, name, inherited);
    return status ? MIN(status, 0) : resolve_one(parser, name, inherited);
}

static unsigned last_group(const event_list *list, size_t before)
{
    unsigned last = 0;
    for (size_t i = before; i > 0 && !last; i--)
        VEC_EACH (part, &list->items[i - 1].parts)
            last = MAX(last, part->group);
    return last;
}

/* The members of one kernel group. */
struct kernel_group {
    const char *pmu;
    unsigned number;
    struct cha_group cha;
};

static bool is_software(const struct event_part *part)
{
    return !part->type_is_unknown &&
           (part->attr.type == PERF_TYPE_SOFTWARE || part->attr.type == PERF_TYPE_TRACEPOINT ||
            part->attr.type == PERF_TYPE_BREAKPOINT);
}

/* Software events join the group's core events, unless those run on only some of the CPUs. */
static const char *host_of_software(const event_list *list, size_t first)
{
    for (size_t i = first; i < list->count; i++)
        VEC_EACH (part, &list->items[i].parts)
            if (!list->items[i].missing && !is_software(part) && !part->uncore && !part->hybrid)
                return part->pmu;
    return "software";
}

/* The kernel groups only events of one PMU, so a written group becomes one for each core type or box. CHA
 * events that cannot count together are divided further, and are multiplexed. */
static int assign_groups(struct event_parser *parser, size_t first, unsigned *last)
{
    AUTO_VEC VEC(struct kernel_group) groups = {0};
    event_list *list = parser->list;
    const char *host = host_of_software(list, first);
    for (struct resolved_event *event = list->items + first; event < list->items + list->count; event++) {
        VEC_EACH (part, &event->parts) {
            const char *pmu = is_software(part) ? host : part->pmu;
            VEC_EACH (group, &groups)
                if (!part->group && strcmp(group->pmu, pmu) == 0 && cha_group_admit(&group->cha, part))
                    part->group = group->number;
            if (part->group) {
                part->attr.pinned = part->attr.exclusive = 0; /* only a leader may be either */
                continue;
            }
            struct kernel_group group = {.pmu = pmu, .number = ++*last};
            cha_group_admit(&group.cha, part);
            part->group = group.number;
            if (!vec_push(&groups, group))
                return fail_memory(parser->error);
        }
    }
    return 0;
}

/* Reads the modifiers after a group's closing brace, which its members start from. */
static int read_group_modifiers(struct event_parser *parser, struct modifiers *modifiers, const char **end)
{
    struct event_parser ahead = *parser;
    ahead.at = strchrnul(parser->at, '}');
    if (!*ahead.at)
        return fail_here(parser, "this { is never closed");
    for (ahead.at++; *ahead.at == ':';) {
        size_t length = strcspn(++ahead.at, ":, \t\r\n");
        const char *word = keep(parser->events, "%.*s", (int)length, ahead.at);
        if (modifiers_add(modifiers, word, false, NULL) <= 0)
            return fail_here(&ahead, "a group takes the modifiers u, k, h, G, H, I, p, P, S, D, e and W");
        ahead.at += length;
    }
    *end = ahead.at;
    return 0;
}

static int parse_group(struct event_parser *parser, unsigned *last)
{
    struct modifiers modifiers = {0};
    size_t first = parser->list->count;
    const char *end;
    TRY(read_group_modifiers(parser, &modifiers, &end));
    do {
        parser->at++;
        TRY(parse_event(parser, &modifiers));
        if (parser->list->count - first > LARGEST_GROUP)
            return fail_here(parser, "a group can hold 1,024 events at most");
    } while (peek(parser) == ',');
    if (*parser->at != '}')
        return fail_here(parser, "expected a comma or }");
    parser->at = end;
    if (!*last)
        *last = last_group(parser->list, first);
    return assign_groups(parser, first, last);
}

static int parse_list(struct event_parser *parser)
{
    static const struct modifiers none;
    for (unsigned last = 0;; parser->at++) {
        TRY(peek(parser) == '{' ? parse_group(parser, &last) : parse_event(parser, &none));
        if (!peek(parser))
            return 0;
        if (*parser->at != ',')
            return fail_here(parser, *parser->at == '}' ? "this } closes no group" : "expected a comma");
    }
}

int events_resolve(struct stallmap_events *events, const char *text, event_list *list,
                   struct stallmap_error *error)
{
    struct event_parser parser = {.events = events, .text = text, .at = text, .list = list, .error = error};
    size_t before = list->count;
    int status = parse_list(&parser);
    if (status < 0)
        event_list_truncate(list, before);
    return status;
}
