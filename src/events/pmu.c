#include "events/platform.h"
#include "events/resolver.h"

#include <ctype.h>
#include <fnmatch.h>

void pmus_free(struct pmus *pmus)
{
    VEC_EACH (pmu, &pmus->all) {
        vec_free(&(*pmu)->cpus);
        vec_free(&(*pmu)->fields);
        name_list_free(&(*pmu)->aliases);
        free(*pmu);
    }
    vec_free(&pmus->all);
    vec_free(&pmus->cores);
}

static void push(struct stallmap_events *events, pmu_list *list, struct pmu *pmu)
{
    if (!pmu || !vec_push(list, pmu))
        events->out_of_memory = true;
}

static struct pmu *add_pmu(struct stallmap_events *events, const char *name, bool in_sysfs)
{
    struct pmu *pmu = calloc(1, sizeof *pmu);
    if (!pmu || !vec_push(&events->pmus.all, pmu)) {
        free(pmu);
        events->out_of_memory = true;
        return NULL;
    }
    *pmu = (struct pmu){.name = keep(events, "%s", name), .in_sysfs = in_sysfs, .type = -1};
    return pmu;
}

const pmu_list *pmus_all(struct stallmap_events *events)
{
    if (!events->pmus.listed && !events->foreign) {
        AUTO_NAMES name_list names = {0};
        machine_list(events->machine, &names, PMU_FOLDER);
        VEC_EACH (name, &names)
            add_pmu(events, *name, true);
    }
    events->pmus.listed = true;
    return &events->pmus.all;
}

static bool is_core(const struct stallmap_events *events, const struct pmu *pmu)
{
    return strcmp(pmu->name, "cpu") == 0 || (!starts_with(pmu->name, "uncore_") &&
                                             machine_has(events->machine, PMU_FOLDER "/%s/cpus", pmu->name));
}

static void add_field(struct stallmap_events *events, struct pmu *pmu, struct pmu_field field)
{
    if (!vec_push(&pmu->fields, field))
        events->out_of_memory = true;
}

void pmu_describe(struct stallmap_events *events, struct pmu *pmu)
{
    if (pmu->described)
        return;
    const struct stallmap_machine *machine = events->machine;
    pmu->described = true;
    pmu->type = machine_read_number(machine, -1, PMU_FOLDER "/%s/type", pmu->name);
    pmu->core = is_core(events, pmu);
    machine_read_ids(machine, &pmu->cpus, PMU_FOLDER "/%s/%s", pmu->name, pmu->core ? "cpus" : "cpumask");
    /* The samplers list the CPUs that have them, yet follow a thread. */
    pmu->uncore = !pmu->core && pmu->cpus.count && !starts_with(pmu->name, "arm_spe") &&
                  !starts_with(pmu->name, "ibs_");
    AUTO_NAMES name_list names = {0};
    machine_list(machine, &names, PMU_FOLDER "/%s/format", pmu->name);
    VEC_EACH (name, &names) {
        AUTO_FREE char *place = machine_read(machine, PMU_FOLDER "/%s/format/%s", pmu->name, *name);
        if (place)
            add_field(events, pmu, (struct pmu_field){keep(events, "%s", *name), keep(events, "%s", place)});
    }
    if (!names.count && (pmu->core || pmu->uncore))
        for (const struct pmu_field *field = pmu_model(events, pmu->name); field && field->name; field++)
            add_field(events, pmu, *field);
}

const name_list *pmu_aliases(struct stallmap_events *events, struct pmu *pmu)
{
    if (pmu->in_sysfs && !pmu->aliases_listed)
        machine_list(events->machine, &pmu->aliases, PMU_FOLDER "/%s/events", pmu->name);
    pmu->aliases_listed = true;
    return &pmu->aliases;
}

static struct pmu *model(struct stallmap_events *events, const char *name, bool core)
{
    VEC_EACH (pmu, &events->pmus.all)
        if (same_word((*pmu)->name, name))
            return *pmu;
    struct pmu *pmu = add_pmu(events, name, false);
    if (!pmu)
        return NULL;
    pmu->described = true;
    pmu->core = core;
    pmu->uncore = !core;
    if (core && (!starts_with(name, "cpu_") || strcmp(name, "cpu_core") == 0))
        pmu->type = PERF_TYPE_RAW;
    for (const struct pmu_field *field = pmu_model(events, name); field && field->name; field++)
        add_field(events, pmu, *field);
    return pmu;
}

const pmu_list *pmus_cores(struct stallmap_events *events)
{
    pmu_list *cores = &events->pmus.cores;
    if (events->pmus.cores_listed)
        return cores;
    events->pmus.cores_listed = true;
    VEC_EACH (pmu, pmus_all(events)) {
        if ((*pmu)->in_sysfs && is_core(events, *pmu)) {
            pmu_describe(events, *pmu);
            push(events, cores, *pmu);
        }
    }
    if (cores->count)
        return cores;
    const struct cpu_identity *cpu = events_cpu(events);
    for (const struct platform *row = NULL; (row = platform_next(cpu, row));)
        if (row->pmu)
            push(events, cores, model(events, row->pmu, true));
    if (!cores->count)
        push(events, cores, model(events, cpu->vendor == VENDOR_ARM ? "armv8_pmuv3" : "cpu", true));
    return cores;
}

/* Whether `own` is `name`, alone or with a box number: cha_3, hisi_l3c3, smmuv3_pmcg_ff8884. */
static bool is_box_of(const char *own, const char *name)
{
    size_t length = strlen(name);
    if (strpbrk(name, "*?["))
        return fnmatch(name, own, FNM_CASEFOLD) == 0;
    if (!length || strncasecmp(own, name, length) != 0)
        return false;
    const char *rest = own + length;
    if (*rest == '_' && rest[1])
        rest++;
    else if (*rest && isdigit((unsigned char)name[length - 1]))
        return false;
    return !rest[strspn(rest, strlen(rest) > 3 ? "0123456789abcdef" : "0123456789")];
}

bool pmu_answers_to(const struct pmu *pmu, const char *name)
{
    /* A hybrid CPU that runs on its big cores alone has a plain "cpu". */
    if (pmu->core && (same_word(name, "cpu") || (same_word(name, "cpu_core") && same_word(pmu->name, "cpu"))))
        return true;
    return is_box_of(pmu->name, name) ||
           (starts_with(pmu->name, "uncore_") && is_box_of(pmu->name + 7, name));
}

static void find_core(struct stallmap_events *events, const char *name, pmu_list *found)
{
    const pmu_list *cores = pmus_cores(events);
    size_t before = found->count;
    VEC_EACH (pmu, cores)
        if (pmu_answers_to(*pmu, name))
            push(events, found, *pmu);
    /* A catalogue may know core types of a CPU that the table of platforms does not. */
    bool unlisted = cores->count && !cores->items[0]->in_sysfs && !platform_next(events_cpu(events), NULL);
    if (found->count == before && unlisted &&
        (same_word(name, "cpu_atom") || same_word(name, "cpu_lowpower")))
        push(events, found, model(events, name, true));
}

static void find_in_sysfs(struct stallmap_events *events, const char *name, pmu_list *found)
{
    VEC_EACH (pmu, pmus_all(events)) {
        if ((*pmu)->in_sysfs && pmu_answers_to(*pmu, name)) {
            pmu_describe(events, *pmu);
            push(events, found, *pmu);
        }
    }
}

void pmus_find(struct stallmap_events *events, const char *name, pmu_list *found)
{
    size_t before = found->count, length = strlen(name);
    if (strncasecmp(name, "cpu", 3) == 0 || strncasecmp(name, "armv", 4) == 0)
        find_core(events, name, found);
    if (found->count == before)
        find_in_sysfs(events, name, found);
    if (found->count > before || strpbrk(name, "*?["))
        return;
    const char *lower = keep_lower(events, name);
    if (length > 2 && strcmp(name + length - 2, "_0") == 0) /* the only box of its kind has no number */
        find_in_sysfs(events, keep(events, "%.*s", (int)length - 2, lower), found);
    if (found->count == before && !starts_with(lower, "cpu") && !starts_with(lower, "armv") &&
        pmu_model(events, lower))
        push(events, found, model(events, lower, false));
}
