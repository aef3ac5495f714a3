#include "base/sized.h"
#include "events/catalog.h"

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
        if (!name_list_add(&events->catalog_folders, *folders))
            return fail_memory(error);
        TRY(catalog_folder_check(*folders, error));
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
