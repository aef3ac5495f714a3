/* Turns the analysis's proposals into experiments that this machine can run. */
#include "try/trial.h"

#include "base/error.h"

#include <limits.h>
#include <math.h>
#include <strings.h>

#ifdef __aarch64__
#define MULTIARCH "aarch64-linux-gnu"
#else
#define MULTIARCH "x86_64-linux-gnu"
#endif

static const struct {
    const char *name, *files[3];
} allocators[] = {
    {"jemalloc", {"libjemalloc.so.2", "libjemalloc.so.1"}},
    {"mimalloc", {"libmimalloc.so.3", "libmimalloc.so.2", "libmimalloc.so.1"}},
    {"tcmalloc", {"libtcmalloc_minimal.so.4", "libtcmalloc.so.4"}},
};

/* NULL if it is not installed. */
static const char *find_installed(struct arena *arena, const char *file)
{
    const char *user = getenv("LD_LIBRARY_PATH");
    char *folders = arena_format(arena, "%s:/usr/local/lib64:/usr/local/lib:/usr/lib/%s:/usr/lib64:/usr/lib",
                                 user ? user : "", MULTIARCH);
    for (char *folder, path[PATH_MAX]; (folder = strsep(&folders, ":"));) {
        snprintf(path, sizeof path, "%s/%s", folder, file);
        if (*folder == '/' && !strpbrk(folder, " $") && access(path, R_OK) == 0)
            return arena_string(arena, path);
    }
    return NULL;
}

static const char *huge_page_obstacle(void)
{
    AUTO_FREE char *setting = machine_read(NULL, "/sys/kernel/mm/transparent_hugepage/enabled");
    return !setting || strstr(setting, "[never]") ? "transparent huge pages are turned off on this machine"
           : strstr(setting, "[always]")          ? "this machine already gives huge pages wherever it can"
                                                  : NULL;
}

static bool is_listed(const struct stallmap_trial *trial, const struct proposal *proposal,
                      const char *allocator)
{
    EACH_EXPERIMENT (other, trial)
        if (other->proposal.remedy == proposal->remedy && other->allocator.name == allocator &&
            other->proposal.object_count == proposal->object_count &&
            memcmp(other->proposal.objects, proposal->objects, sizeof proposal->objects) == 0 &&
            (allocator || proposal->object_count))
            return true;
    return false;
}

/* `obstacle` is why it cannot be run, or NULL. `asked` is the user's name for objects that were not found. */
static int add(struct stallmap_trial *trial, const struct proposal *proposal, struct allocator allocator,
               const char *obstacle, const char *asked, struct stallmap_error *error)
{
    if (is_listed(trial, proposal, allocator.name))
        return 0;
    if (trial->experiment_count == MOST_EXPERIMENTS)
        return fail(error, E2BIG, "at most %d experiments can be tried at once", MOST_EXPERIMENTS);
    struct experiment *experiment = &trial->experiments[trial->experiment_count++];
    *experiment = (struct experiment){
        .proposal = *proposal,
        .allocator = allocator,
        .control =
            proposal->remedy == STALLMAP_REMEDY_ALLOCATOR ? &trial->plain_control : &trial->matching_control,
        .shown = {.remedy = proposal->remedy, .object = arena_string(&trial->arena, asked ? asked : "")},
    };
    bool fits = experiment->shown.object && describe_experiment(trial, experiment) &&
                (!obstacle || abandon(trial, experiment, STALLMAP_TRY_NOT_APPLIED, obstacle));
    return fits ? 0 : fail_memory(error);
}

static int add_allocators(struct stallmap_trial *trial, const struct proposal *proposal, const char *asked,
                          struct stallmap_error *error)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        struct allocator allocator = {allocators[i].name, NULL};
        for (size_t n = 0; !allocator.path && n < COUNT_OF(allocators[i].files) && allocators[i].files[n];
             n++)
            allocator.path = find_installed(&trial->arena, allocators[i].files[n]);
        if (!allocator.path || (asked && strcasecmp(asked, allocator.name) != 0))
            continue;
        found = true;
        TRY(add(trial, proposal, allocator, NULL, NULL, error));
    }
    return found ? 0
                 : add(trial, proposal, (struct allocator){0},
                       asked ? "it is not installed, or is none of jemalloc, mimalloc and tcmalloc"
                             : "none of jemalloc, mimalloc and tcmalloc is installed",
                       asked, error);
}

static int add_proposals(struct stallmap_trial *trial, const struct proposals *proposals, const char *asked,
                         struct stallmap_error *error)
{
    for (const struct proposal *each = proposals->items; each < proposals->items + proposals->count; each++)
        TRY(each->remedy == STALLMAP_REMEDY_ALLOCATOR
                ? add_allocators(trial, each, asked, error)
                : add(trial, each, (struct allocator){0},
                      each->remedy == STALLMAP_REMEDY_HUGE_PAGES ? huge_page_obstacle() : NULL, NULL, error));
    return 0;
}

int choose_experiments(struct stallmap_trial *trial, struct stallmap_error *error)
{
    struct proposals proposals;
    if (!trial->options.request_count) {
        propose_experiments(trial->profile, &proposals);
        return add_proposals(trial, &proposals, NULL, error);
    }
    for (size_t i = 0; i < trial->options.request_count; i++) {
        const struct stallmap_try_request *request = &trial->options.requests[i];
        const char *obstacle = propose_on_request(trial->profile, request, &proposals);
        TRY(obstacle ? add(trial, &(struct proposal){.remedy = request->remedy}, (struct allocator){0},
                           obstacle, request->object, error)
                     : add_proposals(trial, &proposals, request->object, error));
    }
    return 0;
}
