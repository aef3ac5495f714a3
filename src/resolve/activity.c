#include "resolve/activity.h"

#include "binary/names.h"

enum {
    FRAMES_SEARCHED = 10, /* allocators nest about six deep */

    SPIN_LOOP_BYTES = 96, /* a longer loop in a program also does work; in a threading runtime it does not */
    RESUME_FLAG = 1 << 16,
};

enum purpose { PURPOSE_OTHER, PURPOSE_ALLOCATE, PURPOSE_UNMAP, PURPOSE_BRK, PURPOSE_READ, PURPOSE_YIELD };

/* What is learnt of an instruction, each when it is first needed. */
enum property { OWN_PURPOSE, CALLEES_PURPOSE, SPINS, PROPERTIES };

struct property_row {
    struct property_key {
        const struct module *module;
        uint64_t offset;
    } key;
    bool known[PROPERTIES];
    uint8_t values[PROPERTIES];
};

static enum purpose purpose_of_name(const char *name)
{
    static const char *const prefixes[] = {"GI_", "libc_", "je_", "tc_", "mi_"};
    static const char *const allocating[] = {
        "operator new", "operator delete", "Znw",      "Zna",        "Zdl",
        "Zda",          "int_malloc",      "int_free", "int_realloc"};
    static const struct {
        const char *name;
        enum purpose purpose;
    } names[] = {
        {"malloc", PURPOSE_ALLOCATE},
        {"calloc", PURPOSE_ALLOCATE},
        {"realloc", PURPOSE_ALLOCATE},
        {"free", PURPOSE_ALLOCATE},
        {"cfree", PURPOSE_ALLOCATE},
        {"memalign", PURPOSE_ALLOCATE},
        {"posix_memalign", PURPOSE_ALLOCATE},
        {"aligned_alloc", PURPOSE_ALLOCATE},
        {"mallocx", PURPOSE_ALLOCATE},
        {"sdallocx", PURPOSE_ALLOCATE},
        {"munmap", PURPOSE_UNMAP},
        {"madvise", PURPOSE_UNMAP},
        {"brk", PURPOSE_BRK},
        {"read", PURPOSE_READ},
        {"read_nocancel", PURPOSE_READ},
        {"pread", PURPOSE_READ},
        {"pread64", PURPOSE_READ},
        {"sched_yield", PURPOSE_YIELD},
    };
    if (!name)
        return PURPOSE_OTHER;
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        name += starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
        name += strspn(name, "_");
    }
    if (STARTS_WITH_ANY(name, allocating))
        return PURPOSE_ALLOCATE;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i].name) == 0)
            return names[i].purpose;
    return PURPOSE_OTHER;
}

static unsigned find_property(const struct module *module, struct linked_address code, enum property property)
{
    static const char *const allocators[] = {"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc"};
    static const char *const threading[] = {"libtbb", "libopen-pal"};
    if (property == SPINS) {
        bool in_threading = is_openmp_library(module->name) || STARTS_WITH_ANY(module->name, threading);
        return routine_spins_at(binary_routine(code.binary, code.address), code.address,
                                in_threading ? UINT32_MAX : SPIN_LOOP_BYTES);
    }
    if (property == CALLEES_PURPOSE)
        return purpose_of_name(binary_called_import(code.binary, code.address));
    enum purpose purpose = purpose_of_name(binary_function(code.binary, code.address));
    return !purpose && STARTS_WITH_ANY(module->name, allocators) ? PURPOSE_ALLOCATE : purpose;
}

static unsigned property_of(struct table *cache, const struct process *process, struct code_address code,
                            enum property property)
{
    if (!code.mapping || code.mapping->kind != MAPPING_FILE)
        return 0;
    struct property_key key = {code.mapping->module, code.address - code.mapping->base};
    struct property_row *row = CACHE_ROW(cache, struct property_row, &key, NULL);
    if (row && !row->known[property]) {
        struct linked_address linked = link_code(process, code);
        row->known[property] = true;
        row->values[property] = linked.binary ? (uint8_t)find_property(key.module, linked, property) : 0;
    }
    return row ? row->values[property] : 0;
}

/* The tracker reads the clock and asks the loader. What else it calls, it calls on the program's behalf. */
static bool in_tracker(const struct backtrace *backtrace)
{
    static const char *const helpers[] = {"[vdso", "ld-"};
    bool in_helper = false;
    for (size_t i = 0; i < backtrace->count && in_runtime(backtrace->calls[i]); i++) {
        const struct module *module = backtrace->calls[i].mapping->module;
        if (module->tracker)
            return i == 0 || in_helper;
        in_helper |= i == 0 && STARTS_WITH_ANY(module->name, helpers);
    }
    return false;
}

/* A stripped library does not name the function that another one jumped to, but the caller's import does. */
static enum purpose purpose_at(struct table *cache, const struct process *process,
                               const struct backtrace *backtrace, size_t depth)
{
    const struct code_address *call = &backtrace->calls[depth];
    enum purpose purpose = property_of(cache, process, *call, OWN_PURPOSE);
    return !purpose && depth && in_runtime(call[-1]) && !in_runtime(*call)
               ? property_of(cache, process, *call, CALLEES_PURPOSE)
               : purpose;
}

static enum activity user_activity(struct table *cache, const struct process *process,
                                   const struct backtrace *backtrace)
{
    for (size_t i = 0; i < MIN(backtrace->count, FRAMES_SEARCHED); i++) {
        enum purpose purpose = purpose_at(cache, process, backtrace, i);
        if (purpose == PURPOSE_ALLOCATE || purpose == PURPOSE_YIELD)
            return purpose == PURPOSE_YIELD ? ACTIVITY_SPINNING : ACTIVITY_ALLOCATOR;
    }
    return property_of(cache, process, backtrace->calls[0], SPINS) ? ACTIVITY_SPINNING : ACTIVITY_PROGRAM;
}

static struct work system_call_work(struct table *cache, const struct process *process,
                                    const struct backtrace *backtrace, const struct thread_state *state)
{
    /* A call that can be cancelled is made by a helper, a frame or two within the function of its name. */
    enum purpose purpose = PURPOSE_OTHER;
    for (size_t i = 0; !purpose && i < MIN(backtrace->count, 3) && (!i || in_runtime(backtrace->calls[i]));
         i++)
        purpose = property_of(cache, process, backtrace->calls[i], OWN_PURPOSE);
    uint64_t first = state->registers[argument_register(ARCHITECTURE_HOST, 0)],
             second = state->registers[argument_register(ARCHITECTURE_HOST, 1)],
             third = state->registers[argument_register(ARCHITECTURE_HOST, 2)];
    const struct range *heap = range_map_find(&process->mappings, first);
    switch (purpose) {
    case PURPOSE_UNMAP:
        return (struct work){ACTIVITY_RELEASING_PAGES, .address = first, .size = second};
    case PURPOSE_BRK:
        return (struct work){ACTIVITY_RELEASING_PAGES, .address = first,
                             .size = heap ? heap->end - first : 0};
    case PURPOSE_READ:
        return (struct work){ACTIVITY_READING_FILE, .address = second, .size = third};
    default:
        return (struct work){.activity =
                                 purpose == PURPOSE_YIELD ? ACTIVITY_SPINNING : ACTIVITY_OTHER_KERNEL};
    }
}

enum kernel_entry { IN_USER_MODE, ENTERED_BY_CALL, ENTERED_BY_FAULT, ENTERED_OTHERWISE };

static enum kernel_entry kernel_entry_of(const struct accessor *accessor, const struct stallmap_sample *taken)
{
    enum { REPEAT_PREFIX = 0xf3 };
    const struct thread_state *state = accessor->state;
    bool in_kernel = taken->flags & STALLMAP_SAMPLE_KERNEL;
    /* A signal that falls due in the kernel arrives when that returns. */
    if (!state || (!in_kernel && taken->method != STALLMAP_METHOD_SIGNAL))
        return IN_USER_MODE;
    struct linked_address ip = accessor->ip;
    const struct routine *routine = ip.binary ? binary_routine(ip.binary, ip.address) : NULL;
    const uint8_t *instruction = routine_code_at(routine, ip.address);
    /* x86 sets this flag for a fault, and for an interrupt in the middle of a repeated instruction. */
    bool resumes = state->flags_known && state->flags & RESUME_FLAG;
    if (resumes && (in_kernel || (instruction && *instruction != REPEAT_PREFIX)))
        return ENTERED_BY_FAULT;
    if (routine_follows_system_call(routine, ip.address))
        return ENTERED_BY_CALL;
    /* Arm does not show the difference between a fault and an interrupt. */
    return !in_kernel ? IN_USER_MODE : state->flags_known ? ENTERED_OTHERWISE : ENTERED_BY_FAULT;
}

struct work work_of_sample(struct table *cache, const struct accessor *accessor,
                           const struct stallmap_sample *taken, const struct backtrace *backtrace)
{
    const struct process *process = accessor->thread->process;
    /* Another tool's sample in the kernel is named by the kernel's own code. */
    if (taken->flags & STALLMAP_SAMPLE_KERNEL && !accessor->state)
        return (struct work){ACTIVITY_PROGRAM, .by_instruction = true};
    if (in_tracker(backtrace))
        return (struct work){.activity = ACTIVITY_PROFILER};
    switch (kernel_entry_of(accessor, taken)) {
    case IN_USER_MODE:
        return (struct work){user_activity(cache, process, backtrace), .by_instruction = true};
    case ENTERED_BY_FAULT:
        return (struct work){ACTIVITY_PAGE_FAULT, .by_instruction = true};
    case ENTERED_BY_CALL:
        return system_call_work(cache, process, backtrace, accessor->state);
    default:
        return (struct work){.activity = ACTIVITY_OTHER_KERNEL};
    }
}
