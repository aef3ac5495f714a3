/* The names that mean the same on every CPU, and raw codes. */
#include "events/resolver.h"

static const struct generic {
    const char *name, *other_name;
    uint32_t type;
    uint64_t config;
    const char *description;
} generics[] = {
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "Core clock cycles"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "Retired instructions"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "Cache accesses, usually of the last level"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "Cache misses, usually of the last level"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "Retired branches, taken or not"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "Mispredicted branches"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "Bus clock cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles with nothing to issue"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which execution held up issue"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "Cycles at a fixed rate, while the core is not halted"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "Time by the CPU's timer"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "Time that the task ran"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults of all kinds"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Context switches"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves to another CPU"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "Page faults that needed no I/O"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for I/O"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel completed"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
    {"dummy", NULL, SOFTWARE(DUMMY), "Counts nothing"},
    {"bpf-output", NULL, SOFTWARE(BPF_OUTPUT), "Output of BPF programs"},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "Context switches to another cgroup"},
};

const char *generic_event_name(uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < COUNT_OF(generics); i++)
        if (generics[i].type == type && generics[i].config == config)
            return generics[i].name;
    return NULL;
}

static const char *const times[][2] = {
    [EVENT_DURATION] = {"duration_time", "Elapsed time"},
    [EVENT_USER_TIME] = {"user_time", "The command's time in user mode"},
    [EVENT_SYSTEM_TIME] = {"system_time", "The command's time in the kernel"}};

/* The spellings of each cache, operation and result, by the kernel's number. */
typedef const char *const spellings[6];
static spellings caches[] = {{"L1-dcache", "l1-d", "l1d", "L1-data"},
                             {"L1-icache", "l1-i", "l1i", "L1-instruction"},
                             {"LLC", "L2"},
                             {"dTLB", "d-tlb", "Data-TLB"},
                             {"iTLB", "i-tlb", "Instruction-TLB"},
                             {"branch", "bpu", "btb", "bpc"},
                             {"node"}};
static spellings operations[] = {{"loads", "load", "read"},
                                 {"stores", "store", "write"},
                                 {"prefetches", "prefetch", "speculative-read", "speculative-load"}};
static spellings results[] = {{"refs", "reference", "ops", "access"}, {"misses", "miss"}};

static bool cache_has_operation(int cache, int operation)
{
    if (cache == PERF_COUNT_HW_CACHE_L1I)
        return operation != PERF_COUNT_HW_CACHE_OP_WRITE;
    bool only_read = cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU;
    return !only_read || operation == PERF_COUNT_HW_CACHE_OP_READ;
}

/* Steps over one of the spellings and the dash after it. Returns its number, or -1. */
static int take_word(const char **text, spellings *choices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (const char *const *word = choices[i]; *word; word++) {
            size_t length = strlen(*word);
            if (strncasecmp(*text, *word, length) != 0)
                continue;
            const char *rest = *text + length;
            if (!*rest || (*rest == '-' && rest[1])) {
                *text = *rest ? rest + 1 : rest;
                return (int)i;
            }
        }
    }
    return -1;
}

/* The kernel maps these to each CPU's codes; a hybrid CPU's core type goes in the upper half. */
static int add_on_cores(struct lookup *lookup, uint32_t type, uint64_t config)
{
    int found = 0;
    VEC_EACH (pmu, pmus_cores(lookup->events)) {
        if (!lookup_allows(lookup, (*pmu)->name))
            continue;
        struct event_part *part = lookup_add_part(lookup, *pmu);
        if (!part)
            return fail_memory(lookup->error);
        part->layout = NULL;
        part->attr.config = config | (part->hybrid ? (uint64_t)part->attr.type << 32 : 0);
        part->attr.type = type;
        found = 1;
    }
    return found;
}

static int find_cache(struct lookup *lookup, const char *name)
{
    int cache = take_word(&name, caches, COUNT_OF(caches));
    int result = take_word(&name, results, COUNT_OF(results));
    int operation = take_word(&name, operations, COUNT_OF(operations));
    if (result < 0)
        result = take_word(&name, results, COUNT_OF(results));
    if (cache < 0 || *name)
        return 0;
    operation = MAX(operation, 0);
    if (!cache_has_operation(cache, operation))
        return fail(lookup->error, EINVAL, "%s has no %s", caches[cache][0], operations[operation][0]);
    return add_on_cores(lookup, PERF_TYPE_HW_CACHE,
                        (uint64_t)(cache | operation << 8 | MAX(result, 0) << 16));
}

static int find_raw(struct lookup *lookup, const char *name)
{
    if (*name != 'r' && *name != 'R')
        return 0;
    const char *digits = name + (strncasecmp(name + 1, "0x", 2) == 0 ? 3 : 1);
    if (!*digits || digits[strspn(digits, "0123456789abcdefABCDEF")])
        return 0;
    char terms[LONGEST_EVENT + 16];
    snprintf(terms, sizeof terms, "config=0x%s", digits);
    return lookup_add_terms(lookup, lookup->only.count ? "*" : "cpu", terms, 1);
}

static int add_software(struct lookup *lookup, uint64_t config)
{
    if (!lookup_allows(lookup, "software"))
        return 0;
    if (config <= PERF_COUNT_SW_TASK_CLOCK)
        lookup->event->unit = "ns";
    return lookup_add_attr(lookup, "software",
                           (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = config});
}

int generic_find(struct lookup *lookup, const char *name)
{
    for (const struct generic *row = generics; row < generics + COUNT_OF(generics); row++)
        if (same_word(name, row->name) || (row->other_name && same_word(name, row->other_name)))
            return row->type == PERF_TYPE_SOFTWARE ? add_software(lookup, row->config)
                                                   : add_on_cores(lookup, row->type, row->config);
    for (enum resolved_kind kind = EVENT_DURATION; kind <= EVENT_SYSTEM_TIME; kind++) {
        if (!lookup->only.count && same_word(name, times[kind][0])) {
            lookup->event->kind = kind;
            lookup->event->unit = "ns";
            return 1;
        }
    }
    int status = find_raw(lookup, name);
    return status ? status : find_cache(lookup, name);
}

static int offer(const struct listing *listing, const char *name, const char *pmu, const char *description)
{
    return listing_offer(listing,
                         (struct stallmap_event_info){
                             .name = name, .pmu = pmu, .source = "generic", .description = description});
}

static int list_cache(const struct listing *listing, int cache, int operation)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%s", caches[cache][0], operations[operation][0]);
    TRY(offer(listing, name, "cpu", "Accesses, as the kernel maps them to this CPU"));
    snprintf(name, sizeof name, "%s-%s-misses", caches[cache][0], operations[operation][1]);
    return offer(listing, name, "cpu", "Misses, as the kernel maps them to this CPU");
}

int generic_list(const struct listing *listing)
{
    for (const struct generic *row = generics; row < generics + COUNT_OF(generics); row++) {
        const char *pmu = row->type == PERF_TYPE_SOFTWARE ? "software" : "cpu";
        TRY(offer(listing, row->name, pmu, row->description));
        if (row->other_name)
            TRY(offer(listing, row->other_name, pmu, row->description));
    }
    for (enum resolved_kind kind = EVENT_DURATION; kind <= EVENT_SYSTEM_TIME; kind++)
        TRY(offer(listing, times[kind][0], "tool", times[kind][1]));
    for (int cache = 0; cache < (int)COUNT_OF(caches); cache++)
        for (int operation = 0; operation < (int)COUNT_OF(operations); operation++)
            if (cache_has_operation(cache, operation))
                TRY(list_cache(listing, cache, operation));
    return 0;
}
