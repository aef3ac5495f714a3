#include "resolve/namer.h"

#include "process/diagnosis.h"
#include "resolve/activity.h"
#include "resolve/addresses.h"
#include "resolve/stacks.h"

enum { KNOWN_CODES = 4096, ROUTINE_BYTES_MAX = 12 << 20, SAMPLES_BETWEEN_BOUNDS = 1024 };

struct known_code {
    struct code_address code;
    uint32_t flags;
    uint32_t id; /* 0 until `access` is known too */
    enum activity activity;
    struct access access;
};

struct sampler_row {
    struct sampler_key {
        const char *event;
        uint64_t method, unit;
    } key;
    uint32_t id;
};

struct namer {
    struct namer_options options;
    struct processes *processes;
    struct codes codes;
    struct places places;
    struct addresses addresses;
    struct table stacks, activities, samplers;
    struct sampler_row latest_sampler;
    enum stallmap_method method;
    uint64_t resolved;              /* samples that the cache below did not answer */
    struct known_code *known_codes; /* a direct-mapped cache, for imports */
};

struct namer *namer_new(struct processes *processes, struct namer_options options)
{
    struct namer *namer = malloc(sizeof *namer);
    if (!namer)
        return NULL;
    *namer = (struct namer){
        .options = options,
        .processes = processes,
        .codes = {processes->journal, options.kernel, .notes_sources = options.notes_sources},
        .samplers = TABLE_OF(struct sampler_row, key),
        .addresses = {&namer->places, options.addresses_only,
                      options.architecture == ARCHITECTURE_X86_64 ? SAMPLE_LANDS_AFTER
                                                                  : SAMPLE_LANDS_UNCLEAR},

        .known_codes = processes->options.live ? NULL : calloc(KNOWN_CODES, sizeof *namer->known_codes),
    };

    places_start(&namer->places, processes, &namer->codes, options.architecture);
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    places_free(&namer->places);
    codes_free(&namer->codes);
    table_free(&namer->stacks);
    table_free(&namer->activities);
    table_free(&namer->samplers);
    free(namer->known_codes);
    free(namer);
}

void namer_forget_binaries(struct namer *namer)
{
    places_forget_binaries(&namer->places);
}

/* An x86 core stops after the instruction that held it up. Arm cores differ, so there it is measured. */
void namer_begin(struct namer *namer, enum stallmap_method method)
{
    namer->method = method;
    if (namer->options.architecture != ARCHITECTURE_ARM64 ||
        (method != STALLMAP_METHOD_TIMER && method != STALLMAP_METHOD_SIGNAL))
        return;
    namer->addresses.landing =
        namer->processes->options.live ? measure_sample_landing() : SAMPLE_LANDS_UNCLEAR;
    if (namer->addresses.landing == SAMPLE_LANDS_UNCLEAR)
        journal_note(namer->processes->journal,
                     "Where this CPU takes an interrupt could not be measured, so time may belong to the "
                     "access before the one shown.");
}

/* Without registers, an instruction is the same each time. NULL where that cannot be relied on. */
static struct known_code *known_code_at(struct namer *namer, struct code_address code,
                                        const struct event *event)
{
    uint32_t flags = event->sample.taken.flags & (STALLMAP_SAMPLE_ADDRESS | STALLMAP_SAMPLE_IP_AFTER);
    if (!namer->known_codes || event->sample.state || event->sample.callchain_size ||
        (code.mapping && code.mapping->kind != MAPPING_FILE))
        return NULL;
    struct known_code *known = &namer->known_codes[hash_mix(code.address, flags) % KNOWN_CODES];
    if (known->code.address != code.address || known->code.mapping != code.mapping || known->flags != flags)
        *known = (struct known_code){.code = code, .flags = flags};
    return known;
}

static uint32_t sampler_id(struct namer *namer, enum stallmap_method method, const struct event *event)
{
    struct journal *journal = namer->processes->journal;
    struct sampler_key key = {event->sample.event_name, method, event->sample.taken.unit};
    const struct sampler_row *latest = &namer->latest_sampler;
    if (latest->id && latest->key.event == key.event && latest->key.method == key.method &&
        latest->key.unit == key.unit)
        return latest->id;
    struct sampler_row *row = TABLE_GET(&namer->samplers, &key);
    if (!journal_check(journal, row))
        return 0;
    if (!row->id) {
        row->id = journal_next_id(journal, ENTRY_SAMPLER);
        journal_add(
            journal, ENTRY_SAMPLER,
            &(struct sampler_entry){row->id, method, event->sample.taken.unit, key.event,
                                    method == STALLMAP_METHOD_SIGNAL ||
                                        (namer->options.sees_kernel && method == STALLMAP_METHOD_TIMER)});
    }
    namer->latest_sampler = *row;
    return row->id;
}

/* Field by field, since gcc would clear the whole with a string instruction that is slow to start. */
static void begin_sample(const struct event *event, uint32_t thread, struct resolved_sample *sample)
{
    const struct stallmap_sample *taken = &event->sample.taken;
    struct sample_entry *entry = &sample->entry;
    sample->pid = event->pid;
    sample->tid = event->tid;
    entry->time = event->time;
    entry->thread = thread;
    entry->cpu = taken->cpu;
    sample->instruction = 0;
    entry->code = 0;
    entry->finding = FINDING_NO_ACCESS;
    entry->presumed = false;
    entry->flags = taken->flags;
    entry->size = taken->size;
    entry->latency = taken->latency;
    entry->level = taken->level;
    entry->tlb = taken->tlb;
    entry->place = (struct place){0};
    entry->stack = 0;
    entry->weight = taken->period;
    entry->activity = ACTIVITY_PROGRAM;
    entry->repeated = false;
}

/* Charges time in the kernel to the memory that the kernel worked on. */
static void locate_kernel_work(struct namer *namer, struct accessor *accessor, struct work work,
                               struct sample_entry *entry)
{
    entry->place.address = work.address;
    accessor->activity = work.activity;
    if (work.activity == ACTIVITY_RELEASING_PAGES)
        name_released(&namer->places, accessor->thread->process, work.size, entry->time, &entry->place);
    if (!entry->place.object)
        find_place(&namer->addresses, accessor, work.address, &entry->place);
    entry->finding = FINDING_BASE_ONLY;
}

static void locate(struct namer *namer, struct accessor *accessor, const struct stallmap_sample *taken,
                   struct resolved_sample *sample)
{
    struct sample_entry *entry = &sample->entry;
    const struct process *process = accessor->thread->process;
    /* Registers lead to a stalled access only if the interrupt came at a random time. */
    bool has_address = taken->flags & STALLMAP_SAMPLE_ADDRESS;
    bool by_registers = !has_address && accessor->state &&
                        (taken->flags & SAMPLE_PROBED || taken->method != STALLMAP_METHOD_EVENT);
    if (has_address || by_registers)
        sample->access = decode_access(&namer->addresses, accessor, taken);
    accessor->displacement = sample->access.displacement;
    accessor->activity = entry->activity;
    accessor->probed = taken->flags & SAMPLE_PROBED;
    (by_registers ? locate_by_registers : locate_by_hardware)(&namer->addresses, accessor, taken, sample);
    if (entry->place.estimate == ESTIMATE_DEALT)
        entry->finding = FINDING_BASE_ONLY;
    /* Fetching a function can fault too, and its first instruction is often a push. */
    if (by_registers && entry->activity == ACTIVITY_PAGE_FAULT &&
        stack_owner(process, entry->place.address)) {
        entry->finding = FINDING_IN_DOUBT;
        entry->place = (struct place){0};
    }
}

/* `taken` has the instruction in user mode. */
static void name_sample(struct namer *namer, struct accessor *accessor, const struct stallmap_sample *taken,
                        const struct backtrace *backtrace, struct resolved_sample *sample)
{
    struct sample_entry *entry = &sample->entry;
    struct process *process = accessor->thread->process;
    struct work work = work_of_sample(&namer->activities, accessor, taken, backtrace);
    entry->activity = work.activity;
    if (work.size)
        locate_kernel_work(namer, accessor, work, entry);
    else if (work.by_instruction)
        locate(namer, accessor, taken, sample);
    size_t named_calls;
    struct code_address code = code_at(process, sample->access.instruction ?: taken->ip);
    entry->code = code_id(&namer->codes, process, code, backtrace, &named_calls);
    if (namer->options.stacks && !(taken->flags & SAMPLE_PROBED))
        entry->stack = stack_id(&namer->stacks, &namer->codes, process, backtrace, named_calls);
}

static void resolve_anew(struct namer *namer, struct thread *thread, const struct event *event,
                         const struct stallmap_sample *taken, struct resolved_sample *sample)
{
    struct process *process = thread->process;
    if (++namer->resolved % SAMPLES_BETWEEN_BOUNDS == 0 &&
        modules_bound_routines(process->modules, ROUTINE_BYTES_MAX))
        holder_finder_drop_code(&namer->places.finder);
    struct accessor accessor = {
        .thread = thread, .ip = link_code(process, code_at(process, taken->ip)), .time = event->time};
    struct thread_state state;
    if (event->sample.state && (!(taken->flags & STALLMAP_SAMPLE_KERNEL) || namer->options.sees_kernel)) {
        state = *event->sample.state;
        state.thread_pointer = state.thread_pointer ? state.thread_pointer : thread->pointer;
        accessor.state = &state;
    }
    if (namer->options.addresses_only) {
        locate(namer, &accessor, taken, sample);
        return;
    }
    struct backtrace backtrace;
    if (event->sample.callchain_size)
        unwind_imported(process, event, &backtrace);
    else
        unwind_all(process, taken->ip, accessor.state, &backtrace);
    name_sample(namer, &accessor, taken, &backtrace, sample);
}

void namer_resolve(struct namer *namer, struct thread *thread, const struct event *event,
                   struct resolved_sample *sample)
{
    const struct stallmap_sample *taken = &event->sample.taken;
    uint64_t ip = taken->ip;
    struct sample_entry *entry = &sample->entry;
    struct process *process = thread->process;
    bool probed = taken->flags & SAMPLE_PROBED;
    enum stallmap_method method = taken->method ?: namer->method;
    begin_sample(event, thread_id(thread), sample);
    entry->sampler = probed ? 0 : sampler_id(namer, method, event);
    if (taken->flags & STALLMAP_SAMPLE_KERNEL && namer->options.sees_kernel) {
        entry->activity = ACTIVITY_OTHER_KERNEL;
        if (!event->sample.state) { /* a kernel thread, or one that is ending */
            entry->code = call_code_id(&namer->codes, process, SOMEWHERE_IN_KERNEL);
            return;
        }
        ip = event->sample.user_ip;
    }
    process_cover(process, ip, namer->processes->misses_mappings);
    struct code_address code = code_at(process, ip);
    if (code.mapping)
        code.mapping->module->touches++;
    struct known_code *known = known_code_at(namer, code, event);
    if (known && known->id) {
        sample->access = known->access;
        entry->code = known->id;
        entry->activity = known->activity;
        struct accessor accessor = {
            .thread = thread, .time = event->time, .displacement = known->access.displacement};
        locate_by_hardware(&namer->addresses, &accessor, taken, sample);
    } else {
        sample->access = (struct access){0};
        struct stallmap_sample in_program = *taken;
        in_program.ip = ip;
        in_program.method = (uint8_t)method;
        resolve_anew(namer, thread, event, &in_program, sample);
        if (known && !awaits_hint(code) && entry->activity != ACTIVITY_PROFILER)
            *known =
                (struct known_code){known->code, known->flags, entry->code, entry->activity, sample->access};
    }
    sample->instruction = sample->access.instruction;
    entry->repeated = (taken->flags & SAMPLE_PROBED) == SAMPLE_PAGE_FAULT &&
                      range_map_find(&process->released, taken->address);
    if (!probed && !(taken->flags & STALLMAP_SAMPLE_KERNEL))
        diagnose_at_sample(process,
                           !(taken->flags & STALLMAP_SAMPLE_ADDRESS) && method != STALLMAP_METHOD_EVENT,
                           namer->processes->options.expects_tracker);
}

size_t namer_frames(struct namer *namer, const struct process *process, const struct code_address *calls,
                    size_t count, struct frame *frames, size_t capacity)
{
    struct frames found;
    found.count = 0;
    for (size_t i = 0; i < count; i++)
        frames_append(&namer->codes, process, calls[i], &found);
    memcpy(frames, found.items, MIN(found.count, capacity) * sizeof *frames);
    return MIN(found.count, capacity);
}
