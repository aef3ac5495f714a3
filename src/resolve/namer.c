/* Works out what each sample accessed. */
#include "base/error.h"
#include "resolve/state.h"

#include <stdarg.h>

enum { NOTES_MAX = 200, PUBLIC_FLAGS = (1 << 24) - 1, WATCHED_BYTES = 8 };
#define TIDY_INTERVAL (2 * SECOND)

struct note_row {
    const char *text;
};

struct namer *namer_new(const struct namer_options *options)
{
    struct namer *namer = calloc(1, sizeof *namer);
    if (!namer)
        return NULL;
    namer->options = *options;
    if (!options->live)
        namer->known_codes = calloc(KNOWN_CODES, sizeof *namer->known_codes);
    namer->landing = options->architecture == ARCHITECTURE_X86_64 ? SAMPLE_LANDS_AFTER : SAMPLE_LANDS_UNCLEAR;
    namer->notes = TABLE_OF(struct note_row, text);
    processes_init(namer);
    modules_init(namer);
    codes_init(namer);
    definitions_init(namer);
    places_init(namer);
    sites_init(namer);
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    processes_free(namer);
    modules_free(namer);
    struct table *tables[] = {&namer->codes,   &namer->objects,     &namer->variables,
                              &namer->types,   &namer->notes,       &namer->pointer_searches,
                              &namer->sources, &namer->known_sites, &namer->known_calls};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        table_free(tables[i]);
    intern_pool_free(&namer->pool);
    arena_free(&namer->arena);
    free(namer->known_codes);
    free(namer);
}

void namer_emit(struct namer *namer, enum entry_kind kind, const void *body)
{
    if (!namer->failure.code)
        entry_deliver(&namer->options.sink, kind, body, &namer->failure);
}

static int outcome(const struct namer *namer, struct stallmap_error *error)
{
    if (namer->failure.code && error)
        *error = namer->failure;
    return -namer->failure.code;
}

static const char *text_of(struct namer *namer, const char *format, va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    const char *kept = intern(&namer->pool, text);
    return namer_check(namer, kept) ? kept : "";
}

const char *namer_text(struct namer *namer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_of(namer, format, arguments);
    va_end(arguments);
    return text;
}

void namer_note(struct namer *namer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_of(namer, format, arguments);
    va_end(arguments);
    bool added = false;
    if (namer->notes.count < NOTES_MAX && namer_check(namer, table_get(&namer->notes, &text, &added)) &&
        added)
        namer_emit(namer, ENTRY_NOTE, &(struct note_entry){.text = text});
}

static const char *cpus_of_node(struct namer *namer, int node, const int *cpu_nodes, size_t cpu_count)
{
    const char *list = "";
    for (size_t cpu = 0; list && cpu < cpu_count; cpu++) {
        size_t first = cpu;
        if (cpu_nodes[cpu] != node)
            continue;
        while (cpu + 1 < cpu_count && cpu_nodes[cpu + 1] == node)
            cpu++;
        list = arena_format(&namer->arena, first == cpu ? "%s%s%zu" : "%s%s%zu-%zu", list, *list ? "," : "",
                            first, cpu);
    }
    return namer_check(namer, list) ? list : "";
}

/* An x86 core stops after the instruction that held it up. Arm cores are designed by many hands. */
static void learn_landing(struct namer *namer)
{
    if (namer->options.architecture != ARCHITECTURE_ARM64)
        return;
    namer->landing = namer->options.live ? measure_sample_landing() : SAMPLE_LANDS_UNCLEAR;
    if (namer->landing == SAMPLE_LANDS_UNCLEAR)
        namer_note(namer,
                   "Where this CPU takes an interrupt could not be measured, so time may belong to the "
                   "access before the one shown.");
}

int namer_begin(struct namer *namer, struct run_entry run, struct cache_sizes caches, const int *cpu_nodes,
                size_t cpu_count, const id_list *nodes, struct stallmap_error *error)
{
    enum { NODES_MAX = 1024, CPUS_MAX = 8192 }; /* the kernel's */
    bool present[NODES_MAX] = {0};
    cpu_count = MIN(cpu_count, CPUS_MAX);
    for (size_t i = 0; i < cpu_count + (nodes ? nodes->count : 0); i++) {
        int node = i < cpu_count ? cpu_nodes[i] : nodes->items[i - cpu_count];
        if (node >= 0 && node < NODES_MAX)
            present[node] = true;
    }
    struct node_entry entries[NODES_MAX];
    for (int node = 0; node < NODES_MAX; node++)
        if (present[node])
            entries[run.node_count++] =
                (struct node_entry){(uint32_t)node, cpus_of_node(namer, node, cpu_nodes, cpu_count)};
    namer->samples_every_operation = run.method == STALLMAP_METHOD_IBS;
    namer->samples_time = run.method != STALLMAP_METHOD_EVENT;
    namer->by_signal = run.method == STALLMAP_METHOD_SIGNAL;
    run.nodes = entries;
    run.line_size = caches.line;
    memcpy(run.cache_sizes, caches.level, sizeof run.cache_sizes);
    namer_emit(namer, ENTRY_RUN, &run);
    if (run.method == STALLMAP_METHOD_TIMER || run.method == STALLMAP_METHOD_SIGNAL)
        learn_landing(namer);
    return outcome(namer, error);
}

int namer_total(struct namer *namer, struct totals_entry totals, struct stallmap_error *error)
{
    totals.lost = namer->lost;
    totals.throttled = namer->throttled;
    if (totals.final)
        processes_end(namer);
    reach_see_totals(namer, &totals);
    if (!namer->options.live)
        modules_note_absent(namer);
    namer_emit(namer, ENTRY_TOTALS, &totals);
    return outcome(namer, error);
}

void namer_tidy(struct namer *namer, uint64_t now)
{
    if (now < namer->tidy_due)
        return;
    namer->tidy_due = now + TIDY_INTERVAL;
    processes_mark_modules_in_use(namer);
    if (!modules_close_unused(namer))
        return;
    /* These point into binaries. What is still needed gets defined again. */
    processes_forget_types(namer);
    table_free(&namer->variables);
    table_free(&namer->types);
    table_free(&namer->pointer_searches);
    table_free(&namer->known_sites);
    table_free(&namer->known_calls);
}

static bool stopped_after_access(const struct namer *namer, const struct stallmap_sample *taken)
{
    if (taken->flags & STALLMAP_SAMPLE_ADDRESS)
        return taken->flags & STALLMAP_SAMPLE_IP_AFTER;
    if (taken->flags & SAMPLE_DATA_HIT)
        return namer->options.architecture == ARCHITECTURE_X86_64;
    return !(taken->flags & SAMPLE_CODE_HIT) && namer->landing == SAMPLE_LANDS_AFTER;
}

static struct access decode_access(struct namer *namer, const struct accessor *accessor,
                                   const struct stallmap_sample *taken)
{
    struct linked_address ip = accessor->ip;
    struct routine *generated = NULL;
    if (!ip.binary && accessor->state) {
        generated = generated_routine(namer, accessor->thread->process, taken->ip);
        ip.address = taken->ip;
        const struct mapping *mapping = code_at(accessor->thread->process, taken->ip).mapping;
        if (!generated && mapping && mapping->kind == MAPPING_ANONYMOUS && namer->options.live)
            reach_see_undescribed_code(namer, accessor->thread->process);
    }
    struct routine *routine = ip.binary ? binary_routine(ip.binary, ip.address) : generated;
    struct access access = {.outcome = ACCESS_IN_DOUBT};
    if (routine && stopped_after_access(namer, taken))
        access = routine_access_before(
            routine, ip.address, accessor->state ? accessor->state : &(struct thread_state){0}, ip.bias);
    else if (routine)
        access = routine_access_at(routine, ip.address, accessor->state, ip.bias);
    routine_free(generated);
    if (access.instruction)
        access.instruction += ip.bias;
    return access;
}

static uint32_t direction_flags(const struct access *access)
{
    return (access->read ? STALLMAP_SAMPLE_READ : 0u) | (access->write ? STALLMAP_SAMPLE_WRITE : 0u) |
           (access->locked ? STALLMAP_SAMPLE_LOCKED : 0u);
}

static bool touches_word(uint64_t address, uint64_t size, uint64_t word)
{
    return address < word + WATCHED_BYTES && word < address + size;
}

/* Only the watchpoint knows for sure which word it was; the instruction adds the size and direction. */
static void reconcile_with_watchpoint(struct access *access, const struct stallmap_sample *taken)
{
    if (access->outcome == ACCESS_EXACT && !access->has_destination &&
        touches_word(access->address, access->size, taken->address))
        return;
    bool believable = access->outcome >= ACCESS_OVERWRITTEN && access->outcome != ACCESS_EXACT &&
                      access->size >= WATCHED_BYTES;
    /* A narrow access at an unknown place in the word could pass for true sharing or for false. */
    access->outcome = believable ? ACCESS_EXACT : ACCESS_IN_DOUBT;
    access->address = taken->address;
    access->size = WATCHED_BYTES;
}

static void locate_by_registers(struct namer *namer, const struct accessor *accessor,
                                const struct stallmap_sample *taken, struct sighting *sighting)
{
    static const enum finding findings[] = {
        [ACCESS_NONE] = FINDING_NO_ACCESS,
        [ACCESS_IN_DOUBT] = FINDING_IN_DOUBT,
        [ACCESS_OVERWRITTEN] = FINDING_OVERWRITTEN,
        [ACCESS_BASE_ONLY] = FINDING_BASE_ONLY,
        [ACCESS_EXACT] = FINDING_EXACT,
    };
    struct access *access = &sighting->access;
    struct sample_entry *entry = &sighting->entry;
    if (taken->flags & SAMPLE_DATA_HIT)
        reconcile_with_watchpoint(access, taken);
    /* Nothing tells which side of a string copy held it up, so the samples are dealt evenly. */
    if (access->has_destination && hash_bytes(&taken->time, sizeof taken->time) >> 63) {
        access->address = access->destination;
        access->read = false;
        access->write = true;
    } else if (access->has_destination) {
        access->write = false;
    }
    entry->finding = findings[access->outcome];
    if (access->outcome < ACCESS_OVERWRITTEN)
        return;
    entry->flags |= direction_flags(access);
    entry->size = access->size;
    if (access->thread_relative) {
        entry->finding = FINDING_BASE_ONLY;
        struct object_entry object = {.kind = STALLMAP_OBJECT_TLS, .named = true, .thread = entry->thread};
        entry->place.object = object_id(namer, object, 0);
    } else if (access->outcome != ACCESS_OVERWRITTEN) {
        find_place(namer, accessor, access->address, &entry->place);
        const struct process *process = accessor->thread->process;
        /* What was taken for the base points nowhere, so it was the index. */
        if (access->outcome == ACCESS_BASE_ONLY && !entry->place.extent &&
            !range_map_find(&process->mappings, access->address)) {
            entry->finding = FINDING_OVERWRITTEN;
            entry->place = (struct place){0};
        }
    }
}

static void locate_by_hardware(struct namer *namer, const struct accessor *accessor,
                               const struct stallmap_sample *taken, struct sighting *sighting)
{
    struct sample_entry *entry = &sighting->entry;
    if (!(taken->flags & STALLMAP_SAMPLE_ADDRESS)) {
        bool is_access = taken->flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE);
        /* By signal, a sample has no registers when it is at a system call. */
        entry->finding = (namer->samples_every_operation || namer->by_signal) && !is_access &&
                                 !(taken->flags & STALLMAP_SAMPLE_FETCH)
                             ? FINDING_NO_ACCESS
                             : FINDING_NO_ADDRESS;
        return;
    }
    entry->finding = FINDING_EXACT;
    find_place(namer, accessor, taken->address, &entry->place);
    if (sighting->access.outcome < ACCESS_OVERWRITTEN)
        return;
    entry->size = entry->size ? entry->size : sighting->access.size;
    /* The load half of an increment is sampled as a read, though its instruction writes too. */
    if (!sighting->access.has_destination)
        entry->flags |= direction_flags(&sighting->access);
}

/* Without registers, an instruction is the same each time. NULL where that cannot be relied on. */
static struct known_code *known_code_at(struct namer *namer, struct code_address code,
                                        const struct event *event)
{
    uint32_t flags = event->sample.taken.flags & (STALLMAP_SAMPLE_ADDRESS | STALLMAP_SAMPLE_IP_AFTER);
    if (!namer->known_codes || event->sample.state || (code.mapping && code.mapping->kind != MAPPING_FILE))
        return NULL;
    struct known_code *known = &namer->known_codes[hash_mix(code.address, flags) % KNOWN_CODES];
    if (known->code.address != code.address || known->code.mapping != code.mapping || known->flags != flags)
        *known = (struct known_code){.code = code, .flags = flags};
    return known;
}

static void name_code(struct namer *namer, const struct accessor *accessor, uint64_t ip,
                      struct known_code *known, struct sighting *sighting)
{
    struct process *process = accessor->thread->process;
    struct code_address code = code_at(process, sighting->instruction ? sighting->instruction : ip);
    sighting->entry.code = code_id(namer, process, code, ip, accessor->state);
    if (known && !awaits_hint(code)) {
        known->id = sighting->entry.code;
        known->access = sighting->access;
    }
}

/* Field by field, since gcc would clear the whole with a string instruction that is slow to start. */
static void begin_sighting(const struct event *event, uint32_t thread, struct sighting *sighting)
{
    const struct stallmap_sample *taken = &event->sample.taken;
    struct sample_entry *entry = &sighting->entry;
    sighting->pid = event->pid;
    sighting->tid = event->tid;
    entry->time = event->time;
    entry->thread = thread;
    entry->cpu = taken->cpu;
    entry->code = 0;
    entry->presumed = false;
    entry->flags = taken->flags;
    entry->size = taken->size;
    entry->latency = taken->latency;
    entry->level = taken->level;
    entry->tlb = taken->tlb;
    entry->place = (struct place){0};
    entry->sampler = entry->stack = 0;
    entry->weight = 0;
    entry->activity = ACTIVITY_PROGRAM;
    entry->repeated = false;
}

static void take_sample(struct namer *namer, const struct event *event)
{
    const struct stallmap_sample *taken = &event->sample.taken;
    struct thread *thread = thread_get(namer, event->pid, event->tid);
    if (!thread || (namer->has_phases && !namer->open_phases))
        return;
    struct process *process = thread->process;
    process_cover(namer, process, taken->ip);
    struct code_address code = code_at(process, taken->ip);
    if (code.mapping)
        code.mapping->module->touches++;
    struct known_code *known = known_code_at(namer, code, event);
    bool is_known = known && known->id;
    struct accessor accessor = {.thread = thread, .time = event->time};
    if (!is_known)
        accessor.ip = link_code(namer, process, code);
    struct thread_state state;
    bool has_address = taken->flags & STALLMAP_SAMPLE_ADDRESS;
    if (event->sample.state) {
        state = *event->sample.state;
        state.thread_pointer = state.thread_pointer ? state.thread_pointer : thread->pointer;
        accessor.state = &state;
    }
    struct sighting sighting;
    begin_sighting(event, thread_id(namer, thread), &sighting);
    sighting.access = is_known ? known->access : (struct access){0};
    if (!is_known && (has_address || (accessor.state && namer->samples_time)))
        sighting.access = decode_access(namer, &accessor, taken);
    sighting.instruction = sighting.access.instruction;
    accessor.displacement = sighting.access.displacement;
    if (!has_address && accessor.state && namer->samples_time)
        locate_by_registers(namer, &accessor, taken, &sighting);
    else
        locate_by_hardware(namer, &accessor, taken, &sighting);
    if (is_known)
        sighting.entry.code = known->id;
    else if (!namer->options.addresses_only)
        name_code(namer, &accessor, taken->ip, known, &sighting);
    if (namer->options.observe && !namer->failure.code)
        namer->options.observe(namer->options.observer, &sighting, &namer->failure);

    sighting.entry.flags &= PUBLIC_FLAGS;
    if (!(taken->flags & ~(uint32_t)PUBLIC_FLAGS)) {
        reach_see_sample(namer, process, taken);
        namer_emit(namer, ENTRY_SAMPLE, &sighting.entry);
    } else if (sighting.entry.finding == FINDING_EXACT && !(taken->flags & SAMPLE_CODE_HIT)) {
        namer_emit(namer, taken->flags & SAMPLE_DATA_HIT ? ENTRY_WATCH_HIT : ENTRY_FIRST_TOUCH,
                   &sighting.entry);
    }
}

static void leave_out_stranger(struct namer *namer)
{
    if (!namer->saw_stranger)
        namer_note(namer, "Processes outside this pid namespace were left out.");
    namer->saw_stranger = true;
}

int namer_take(void *context, const struct event *event, struct stallmap_error *error)
{
    struct namer *namer = context;
    if (event->kind == EVENT_SAMPLE && !event->pid && namer->options.whole_machine)
        leave_out_stranger(namer);
    else if (event->kind == EVENT_SAMPLE)
        take_sample(namer, event);
    else if (event->kind == EVENT_LOST && event->lost.what == LOSS_THREADS)
        namer_note(namer, "Some threads have no samples, because `ulimit -i` left no timer for them.");
    else if (event->kind == EVENT_LOST)
        *(event->lost.what == LOSS_THROTTLED ? &namer->throttled : &namer->lost) += event->lost.count;
    else
        processes_apply(namer, event);
    return outcome(namer, error);
}
