#include "remedy/start.h"

#include "preload/module.h"
#include "remedy/blocks.h"
#include "remedy/match.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

bool has_allocated;

static struct remedy_plan *map_plan(void)
{
    const char *path = getenv(PLAN_VARIABLE);
    AUTO_CLOSE int file = path ? open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK) : -1;
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || status.st_size != sizeof *plan)
        return NULL;
    struct remedy_plan *mapped = real.mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return mapped != MAP_FAILED && mapped->version == PLAN_VERSION ? mapped : NULL;
}

static void place_globals(void)
{
    for (const struct plan_site *site = plan->sites; site < plan->sites + plan->site_count; site++) {
        uintptr_t bias;
        if (!site->size || !find_load_bias(&plan->modules[site->module], &bias) || !site->remedies)
            continue;
        TALLY(matched);
        if (place_block(site, (void *)(site->address + bias), site->size))
            TALLY(changed);
    }
}

static void lock_all(void)
{
    pools_lock();
    kept_lock();
}

static void unlock_all(void)
{
    kept_unlock();
    pools_unlock();
}

__attribute__((constructor)) static void take_up_plan(void)
{
    static bool tried;
    if (tried || !environ || !find_real_functions())
        return;
    tried = true;
    KEEP_ERRNO;
    if (!(plan = map_plan()))
        return;
    plan->outcome.processes++;
    /* Being early, these are the last to run before a fork, so other handlers may still allocate. */
    pthread_atfork(lock_all, unlock_all, unlock_all);
    place_globals();
}

bool before_first_allocation(void)
{
    if (!find_real_functions())
        return false;
    /* The loader allocates before libc has an environment. */
    has_allocated = environ;
    take_up_plan();
    KEEP_ERRNO;
    uintptr_t bias;
    struct loaded_module module;
    if (plan && plan->allocator.inode && find_load_bias(&plan->allocator, &bias) &&
        module_find((uintptr_t)real.malloc, &module) && module.start == bias)
        plan->outcome.used_allocator = true;
    return true;
}

static void note_peak(const char *line, void *unused)
{
    (void)unused;
    static const char label[] = "VmHWM:";
    if (starts_with(line, label))
        raise_to(&plan->outcome.peak_bytes, strtoull(line + sizeof label - 1, NULL, 10) << 10);
}

__attribute__((destructor)) static void report_at_exit(void)
{
    if (!plan)
        return;
    KEEP_ERRNO;
    inspect_placement();
    read_lines("/proc/self/status", note_peak, NULL);
}
