/* The stack is walked only for as long as it follows a chain of the plan, so most allocations cost one
 * lookup. That also makes the walk safe: the tracker has stepped out of the same calls. */
#include "remedy/match.h"

#include <link.h>
#include <sys/stat.h>

/* A call of the plan, as this process has it. */
struct loaded_call {
    _Atomic uintptr_t return_address;
    _Atomic uintptr_t lookalike; /* the last address with the same low bits that proved to be other code */
    struct step step;
};

static struct loaded_call loaded_calls[PLAN_CALLS];

static bool is_file(const char *path, const struct plan_module *module)
{
    struct stat file;
    return stat(*path ? path : "/proc/self/exe", &file) == 0 && file.st_ino == module->inode &&
           file.st_dev == module->device;
}

struct module_search {
    const struct plan_module *wanted;
    bool knows_bias;
    uintptr_t bias;
};

static int is_wanted_module(struct dl_phdr_info *module, size_t size, void *pointer)
{
    (void)size;
    struct module_search *search = pointer;
    if ((search->knows_bias && module->dlpi_addr != search->bias) ||
        !is_file(module->dlpi_name, search->wanted))
        return false;
    search->bias = module->dlpi_addr;
    return true;
}

bool find_load_bias(const struct plan_module *module, uintptr_t *bias)
{
    struct module_search search = {.wanted = module};
    bool found = dl_iterate_phdr(is_wanted_module, &search);
    *bias = search.bias;
    return found;
}

static OUT_OF_LINE bool confirm_call(uint16_t index, uintptr_t return_address)
{
    KEEP_ERRNO;
    const struct plan_call *call = &plan->calls[index];
    struct module_search search = {&plan->modules[call->module], true, return_address - call->return_address};
    if (!dl_iterate_phdr(is_wanted_module, &search)) {
        loaded_calls[index].lookalike = return_address;
        return false;
    }
    loaded_calls[index].step = cfi_step(return_address);
    loaded_calls[index].return_address = return_address;
    return true;
}

/* 0 if the plan has no such call. */
INLINE uint16_t find_call(uint16_t inner, uintptr_t return_address)
{
    uint16_t index = plan->buckets[plan_bucket(inner, return_address)];
    for (; index; index = plan->calls[index].next_in_bucket) {
        const struct plan_call *call = &plan->calls[index];
        if (call->inner != inner || (return_address - call->return_address) % SMALLEST_PAGE)
            continue;
        if (LIKELY(loaded_calls[index].return_address == return_address) ||
            (loaded_calls[index].lookalike != return_address && confirm_call(index, return_address)))
            break;
    }
    return index;
}

const struct plan_site *match_site(uintptr_t return_address, uintptr_t sp, uintptr_t fp)
{
    if (!plan)
        return NULL;
    struct walk walk = {return_address, sp, fp};
    uint16_t site = 0;
    for (uint16_t index = 0; (index = find_call(index, walk.return_address));) {
        const struct plan_call *call = &plan->calls[index];
        site = call->site ? call->site : site;
        uintptr_t frame = call->has_outer ? frame_of(&loaded_calls[index].step, &walk) : 0;
        if (!frame)
            break;
        step_out(&walk, &loaded_calls[index].step, frame);
    }
    if (!plan->sites[site].remedies)
        return NULL;
    TALLY(matched);
    return &plan->sites[site];
}
