#include "try/plan_file.h"

#include "base/error.h"
#include "remedy/plan.h"
#include "render/words.h"
#include "tracker/environment.h"

#include <sys/mman.h>
#include <sys/stat.h>

enum { USUAL_HUGE_PAGE = 2 << 20 };

static struct plan_module identify(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? (struct plan_module){file.st_dev, file.st_ino} : (struct plan_module){0};
}

/* Negative if the file is gone, or the plan is full. */
static int add_module(struct remedy_plan *plan, const char *path)
{
    struct plan_module module = identify(path);
    int index = 0;
    while (index < plan->module_count && memcmp(&plan->modules[index], &module, sizeof module) != 0)
        index++;
    if (!module.inode || index == PLAN_MODULES)
        return -1;
    if (index == plan->module_count)
        plan->modules[plan->module_count++] = module;
    return index;
}

/* 0 if it cannot be added. */
static uint16_t add_call(struct remedy_plan *plan, uint16_t inner, const struct linked_place *place)
{
    int module = add_module(plan, place->module);
    uint16_t *bucket = &plan->buckets[plan_bucket(inner, place->address)];
    for (uint16_t index = *bucket; index; index = plan->calls[index].next_in_bucket) {
        const struct plan_call *call = &plan->calls[index];
        if (call->inner == inner && call->module == module && call->return_address == place->address)
            return index;
    }
    if (module < 0 || plan->call_count == PLAN_CALLS)
        return 0;
    plan->calls[inner].has_outer = true;
    plan->calls[plan->call_count] =
        (struct plan_call){place->address, (uint16_t)module, inner, *bucket, 0, false};
    return *bucket = plan->call_count++;
}

static void add_site(struct remedy_plan *plan, const struct object *object, uint16_t site)
{
    for (const struct object_origin *origin = object->origins; origin; origin = origin->other) {
        if (object->kind == STALLMAP_OBJECT_GLOBAL) {
            int module = add_module(plan, origin->places->module);
            if (module >= 0)
                plan->sites[site] = (struct plan_site){
                    .module = (uint32_t)module, .address = origin->places->address, .size = object->extent};
            continue;
        }
        uint16_t call = 0;
        for (size_t i = 0; i < origin->place_count && (call = add_call(plan, call, &origin->places[i])); i++)
            ;
        if (call)
            plan->calls[call].site = site;
    }
}

static bool is_applied(const struct experiment *experiment, const struct experiment *applied)
{
    for (size_t i = 0; applied && i < applied->part_count; i++)
        if (applied->parts[i] == experiment)
            return true;
    return experiment == applied;
}

/* Every run matches the sites of all experiments, so that one control serves them all. */
static void add_sites(struct remedy_plan *plan, const struct stallmap_trial *trial,
                      const struct experiment *applied)
{
    static const uint32_t remedies[] = {
        [STALLMAP_REMEDY_KEEP] = REMEDY_KEEP, [STALLMAP_REMEDY_SEPARATE] = REMEDY_SEPARATE,
        [STALLMAP_REMEDY_POOL] = REMEDY_POOL, [STALLMAP_REMEDY_HUGE_PAGES] = REMEDY_HUGE_PAGES,
        [STALLMAP_REMEDY_BIND] = REMEDY_BIND, [STALLMAP_REMEDY_INTERLEAVE] = REMEDY_INTERLEAVE,
        [STALLMAP_REMEDY_ALLOCATOR] = 0};
    _Static_assert(MOST_EXPERIMENTS * MOST_PROPOSED_OBJECTS < PLAN_SITES, "every object has room");
    const struct object *objects[PLAN_SITES];
    EACH_EXPERIMENT (experiment, trial) {
        const struct proposal *proposal = &experiment->proposal;
        for (size_t i = 0; i < proposal->object_count; i++) {
            uint16_t site = 1;
            while (site < plan->site_count && objects[site] != proposal->objects[i])
                site++;
            if (site == plan->site_count)
                add_site(plan, objects[plan->site_count++] = proposal->objects[i], site);
            if (!is_applied(experiment, applied))
                continue;
            plan->sites[site].remedies |= remedies[proposal->remedy];
            if (proposal->remedy == STALLMAP_REMEDY_BIND)
                plan->sites[site].node = reading_node(trial->profile, proposal->objects[i]) % PLAN_NODES;
        }
    }
}

static void describe_machine(struct remedy_plan *plan, const struct stallmap_trial *trial)
{
    plan->line_size = trial->profile->run.line_size;
    plan->huge_page_size = (uint64_t)machine_read_number(
        NULL, USUAL_HUGE_PAGE, "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    /* A node with only memory is slower memory. */
    VEC_EACH (node, &trial->topology.nodes)
        if (node->cpus.count && node->id < PLAN_NODES)
            plan->interleaved_nodes[node->id / 64] |= 1ul << node->id % 64;
}

int plan_file_open(struct plan_file *file, const struct stallmap_trial *trial, const struct arm *control,
                   const struct experiment *applied, struct stallmap_error *error)
{
    *file =
        (struct plan_file){.descriptor = above_standard_streams(memfd_create("stallmap-plan", MFD_CLOEXEC))};
    struct remedy_plan *plan = MAP_FAILED;
    if (file->descriptor < 0 || ftruncate(file->descriptor, sizeof *plan) != 0 ||
        (plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor, 0)) ==
            MAP_FAILED)
        return fail_errno(error, file->descriptor < 0 ? -file->descriptor : errno,
                          "cannot share a plan with the command");
    file->plan = plan;
    plan->version = PLAN_VERSION;
    plan->site_count = plan->call_count = 1;
    plan->inspects = applied && !applied->part_count && !applied->shown.effect;
    describe_machine(plan, trial);
    if (control == &trial->matching_control)
        add_sites(plan, trial, applied);
    const char *allocator = NULL;
    EACH_EXPERIMENT (experiment, trial)
        if (experiment->allocator.path && is_applied(experiment, applied))
            plan->allocator = identify(allocator = experiment->allocator.path);
    char *variable = arena_format(&file->arena, PLAN_VARIABLE "=/proc/%d/fd/%d", getpid(), file->descriptor);
    return remedies_make_environment(&file->arena, trial->options.tracker, variable, allocator,
                                     &file->environment, error);
}

void plan_file_close(struct plan_file *file)
{
    if (file->plan)
        munmap(file->plan, sizeof *file->plan);
    close_pointed_to(&file->descriptor);
    arena_free(&file->arena);
}

static bool placement_took_effect(const struct plan_outcome *outcome, const struct proposal *proposal,
                                  uint64_t placed, struct short_text *words)
{
    if (!outcome->inspected) {
        *words = phrase(
            "the kernel accepted the request for %s, but the program ended before its pages could be seen",
            counted(placed, "block").text);
        return true;
    }
    uint64_t huge = outcome->huge_bytes, bound = outcome->bound_bytes, nodes = outcome->nodes_in_use;
    if (proposal->remedy == STALLMAP_REMEDY_HUGE_PAGES) {
        *words = huge ? phrase("%s in huge pages", size_text(huge).text)
                      : phrase("the kernel granted no huge page");
        return huge;
    }
    if (proposal->remedy == STALLMAP_REMEDY_BIND) {
        *words = bound ? phrase("%s on the node that uses it", size_text(bound).text)
                       : phrase("none of its pages came to the node that uses it");
        return bound;
    }
    *words = nodes > 1 ? phrase("pages on %s nodes", count_text(nodes).text)
                       : phrase("its pages stayed on one node");
    return nodes > 1;
}

bool plan_took_effect(const struct plan_file *file, const struct experiment *experiment,
                      struct short_text *words)
{
    const struct plan_outcome *outcome = &file->plan->outcome;
    enum stallmap_remedy remedy = experiment->proposal.remedy;
    uint64_t matched = 0, changed = 0, reused = 0;
    for (const struct plan_tally *tally = outcome->tallies; tally < outcome->tallies + PLAN_TALLIES;
         tally++) {
        matched += tally->matched;
        changed += tally->changed;
        reused += tally->reused;
    }
    if (!outcome->processes) {
        *words = phrase("the command did not load the remedies: it may be static or set-user-ID");
        return false;
    }
    if (remedy == STALLMAP_REMEDY_ALLOCATOR && !experiment->part_count) {
        *words = outcome->used_allocator ? phrase("it served malloc")
                                         : phrase("the program has its own allocator");
        return outcome->used_allocator;
    }
    if (!changed) {
        *words = !matched ? phrase("no block came from the call chains that were profiled")
                 : outcome->refusal
                     ? phrase("the kernel refused: %s", strerror(outcome->refusal))
                     : phrase("%s matched, but of no size that it suits", counted(matched, "block").text);
        return false;
    }
    if (experiment->part_count || remedy == STALLMAP_REMEDY_SEPARATE || remedy == STALLMAP_REMEDY_POOL) {
        *words =
            phrase("%s %s", counted(changed, "block").text, experiment->part_count ? "changed" : "moved");
        return true;
    }
    if (remedy != STALLMAP_REMEDY_KEEP)
        return placement_took_effect(outcome, &experiment->proposal, changed, words);
    *words = reused ? phrase("%s of %s reused", count_text(reused).text, counted(matched, "block").text)
                    : phrase("no freed block was asked for again");
    return reused;
}

uint64_t plan_peak_bytes(const struct plan_file *file)
{
    return file->plan->outcome.peak_bytes;
}
