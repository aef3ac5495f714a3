#include "events/resolver.h"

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
    AUTO_FREE char *text = FORMAT_NEW(format);
    const char *kept = text ? intern(&events->strings, text) : NULL;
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
