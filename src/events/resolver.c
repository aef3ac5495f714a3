#include "events/resolver.h"

#include <ctype.h>
#include <fnmatch.h>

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

static const char *keep_copy(struct stallmap_events *events, const char *text)
{
    const char *kept = text ? intern(&events->strings, text) : NULL;
    events->out_of_memory |= !kept;
    return kept ? kept : "";
}

const char *keep(struct stallmap_events *events, const char *format, ...)
{
    AUTO_FREE char *text = FORMAT_NEW(format);
    return keep_copy(events, text);
}

const char *keep_lower(struct stallmap_events *events, const char *text)
{
    char lower[LONGEST_EVENT + 1];
    size_t length = strnlen(text, LONGEST_EVENT);
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)text[i]);
    lower[length] = '\0';
    return keep_copy(events, lower);
}

bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns;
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
