#include "resolve/activity.h"

#include "binary/names.h"

enum {
    FRAMES_SEARCHED = 10, /* allocators nest about six deep */
    INLINED_MAX = 16,
    SPIN_LOOP_BYTES = 96, /* a longer loop in a program also does work; in a threading runtime it does not */
    RESUME_FLAG = 1 << 16,
};

enum purpose { PURPOSE_OTHER, PURPOSE_ALLOCATE, PURPOSE_UNMAP, PURPOSE_BRK, PURPOSE_READ, PURPOSE_YIELD };

/* What is learnt of an instruction, each when it is first needed. */
enum question { ITS_PURPOSE, CALLEES_PURPOSE, SPINS };

struct answer_row {
    struct question_key {
        const struct module *module;
        uint64_t offset, question;
    } key;
    unsigned answer;
};

struct activities activities_start(void)
{
    return (struct activities){TABLE_OF(struct answer_row, key)};
}

void activities_free(struct activities *activities)
{
    table_free(&activities->known);
}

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

static unsigned work_out(const struct module *module, struct linked_address code, enum question question)
{
    static const char *const allocators[] = {"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc"};
    static const char *const threading[] = {"libtbb", "libopen-pal"};
    if (question == SPINS)
        return routine_spins_at(binary_routine(code.binary, code.address), code.address,
                                is_openmp_library(module->name) || STARTS_WITH_ANY(module->name, threading)
                                    ? UINT32_MAX
                                    : SPIN_LOOP_BYTES);
    if (question == CALLEES_PURPOSE)
        return purpose_of_name(binary_called_import(code.binary, code.address));
    struct frame frames[INLINED_MAX] = {0};
    size_t count = binary_frames(code.binary, code.address, frames, COUNT_OF(frames));
    enum purpose purpose = purpose_of_name(frames[count - 1].function);
    return !purpose && STARTS_WITH_ANY(module->name, allocators) ? PURPOSE_ALLOCATE : purpose;
}

static unsigned ask(struct activities *activities, const struct process *process, struct code_address code,
                    enum question question)
{
    if (!code.mapping || code.mapping->kind != MAPPING_FILE)
        return 0;
    struct question_key key = {code.mapping->module, code.address - code.mapping->base, question};
    struct answer_row *row = TABLE_FIND(&activities->known, &key);
    if (!row && (row = table_get(&activities->known, &key, NULL))) {
        struct linked_address linked = link_code(process, code);
        row->answer = linked.binary ? work_out(key.module, linked, question) : 0;
    }
    return row ? row->answer : 0;
}

static bool in_runtime(struct code_address code)
{
    return code.mapping && code.mapping->module->runtime;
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
static enum purpose purpose_at(struct activities *activities, const struct process *process,
                               const struct backtrace *backtrace, size_t depth)
{
    const struct code_address *call = &backtrace->calls[depth];
    enum purpose purpose = ask(activities, process, *call, ITS_PURPOSE);
    return !purpose && depth && in_runtime(call[-1]) && !in_runtime(*call)
               ? ask(activities, process, *call, CALLEES_PURPOSE)
               : purpose;
}

enum activity user_activity(struct activities *activities, const struct process *process,
                            const struct backtrace *backtrace)
{
    if (in_tracker(backtrace))
        return ACTIVITY_PROFILER;
    for (size_t i = 0; i < MIN(backtrace->count, FRAMES_SEARCHED); i++) {
        enum purpose purpose = purpose_at(activities, process, backtrace, i);
        if (purpose == PURPOSE_ALLOCATE || purpose == PURPOSE_YIELD)
            return purpose == PURPOSE_YIELD ? ACTIVITY_SPINNING : ACTIVITY_ALLOCATOR;
    }
    return ask(activities, process, backtrace->calls[0], SPINS) ? ACTIVITY_SPINNING : ACTIVITY_PROGRAM;
}

static struct kernel_work system_call_work(enum purpose purpose, const struct process *process,
                                           const struct thread_state *state)
{
    uint64_t first = state->registers[argument_register(ARCHITECTURE_HOST, 0)],
             second = state->registers[argument_register(ARCHITECTURE_HOST, 1)],
             third = state->registers[argument_register(ARCHITECTURE_HOST, 2)];
    const struct range *heap = range_map_find(&process->mappings, first);
    switch (purpose) {
    case PURPOSE_UNMAP:
        return (struct kernel_work){ACTIVITY_RELEASING_PAGES, first, second};
    case PURPOSE_BRK:
        return (struct kernel_work){ACTIVITY_RELEASING_PAGES, first, heap ? heap->end - first : 0};
    case PURPOSE_READ:
        return (struct kernel_work){ACTIVITY_READING_FILE, second, third};
    default:
        return (struct kernel_work){.activity =
                                        purpose == PURPOSE_YIELD ? ACTIVITY_SPINNING : ACTIVITY_OTHER_KERNEL};
    }
}

bool returns_from_kernel(struct linked_address ip, const struct thread_state *state)
{
    enum { REPEAT_PREFIX = 0xf3 }; /* an interrupt sets the flag too, in the middle of such an instruction */
    const struct routine *routine = ip.binary ? binary_routine(ip.binary, ip.address) : NULL;
    const uint8_t *instruction = routine_code_at(routine, ip.address);
    return routine_follows_system_call(routine, ip.address) ||
           (instruction && *instruction != REPEAT_PREFIX && state->flags_known && state->flags & RESUME_FLAG);
}

struct kernel_work kernel_activity(struct activities *activities, const struct process *process,
                                   const struct backtrace *backtrace, const struct thread_state *state)
{
    if (in_tracker(backtrace))
        return (struct kernel_work){.activity = ACTIVITY_PROFILER};
    /* x86 sets this flag for a fault, and not for a system call or an interrupt. Arm shows no such
     * difference. */
    if (state->flags_known && state->flags & RESUME_FLAG)
        return (struct kernel_work){.activity = ACTIVITY_PAGE_FAULT};
    struct linked_address entry = link_code(process, backtrace->calls[0]);
    if (!entry.binary ||
        !routine_follows_system_call(binary_routine(entry.binary, entry.address), entry.address))
        return (struct kernel_work){.activity =
                                        state->flags_known ? ACTIVITY_OTHER_KERNEL : ACTIVITY_PAGE_FAULT};
    /* A call that can be cancelled is made by a helper, a frame or two within the function of its name. */
    enum purpose purpose = PURPOSE_OTHER;
    for (size_t i = 0; !purpose && i < MIN(backtrace->count, 3) && (!i || in_runtime(backtrace->calls[i]));
         i++)
        purpose = ask(activities, process, backtrace->calls[i], ITS_PURPOSE);
    return system_call_work(purpose, process, state);
}
