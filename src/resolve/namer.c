#include "resolve/namer.h"

#include "process/diagnosis.h"
#include "resolve/places.h"

enum { WATCHED_BYTES = 8, KNOWN_CODES = 4096 };

struct known_code {
    struct code_address code;
    uint32_t flags;
    uint32_t id; /* 0 until `access` is known too */
    struct access access;
};

struct sampler_row {
    struct sampler_key {
        const char *event;
        uint32_t method, unit;
    } key;
    uint32_t id;
};

struct namer {
    struct namer_options options;
    struct processes *processes;
    struct codes codes;
    struct places places;
    struct table samplers;
    enum stallmap_method method;
    enum sample_landing landing;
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
        .codes = codes_start(processes->journal, options.notes_sources),
        .samplers = TABLE_OF(struct sampler_row, key),
        .landing = options.architecture == ARCHITECTURE_X86_64 ? SAMPLE_LANDS_AFTER : SAMPLE_LANDS_UNCLEAR,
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
    table_free(&namer->samplers);
    free(namer->known_codes);
    free(namer);
}

void namer_forget_binaries(struct namer *namer)
{
    places_forget_binaries(&namer->places);
}

/* An x86 core stops after the instruction that held it up. Arm cores are designed by many hands. */
void namer_begin(struct namer *namer, enum stallmap_method method)
{
    namer->method = method;
    if (namer->options.architecture != ARCHITECTURE_ARM64 ||
        (method != STALLMAP_METHOD_TIMER && method != STALLMAP_METHOD_SIGNAL))
        return;
    namer->landing = namer->processes->options.live ? measure_sample_landing() : SAMPLE_LANDS_UNCLEAR;
    if (namer->landing == SAMPLE_LANDS_UNCLEAR)
        journal_note(namer->processes->journal,
                     "Where this CPU takes an interrupt could not be measured, so time may belong to the "
                     "access before the one shown.");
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
        generated = generated_routine(accessor->thread->process, taken->ip);
        ip.address = taken->ip;
        const struct mapping *mapping = code_at(accessor->thread->process, taken->ip).mapping;
        if (!generated && mapping && mapping->kind == MAPPING_ANONYMOUS && namer->processes->options.live)
            diagnose_undescribed_code(accessor->thread->process);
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

static struct place find_place(struct namer *namer, const struct accessor *accessor, uint64_t address)
{
    struct place place = unnamed_place(namer->processes, accessor->thread->process, address);
    if (!namer->options.addresses_only)
        name_place(&namer->places, accessor, &place);
    return place;
}

static void locate_by_registers(struct namer *namer, const struct accessor *accessor,
                                const struct stallmap_sample *taken, struct resolved_sample *sample)
{
    static const enum finding findings[] = {
        [ACCESS_NONE] = FINDING_NO_ACCESS,
        [ACCESS_IN_DOUBT] = FINDING_IN_DOUBT,
        [ACCESS_OVERWRITTEN] = FINDING_OVERWRITTEN,
        [ACCESS_BASE_ONLY] = FINDING_BASE_ONLY,
        [ACCESS_EXACT] = FINDING_EXACT,
    };
    struct access *access = &sample->access;
    struct sample_entry *entry = &sample->entry;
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
        entry->place.object = thread_object(&namer->places, STALLMAP_OBJECT_TLS, NULL, accessor->thread);
    } else if (access->outcome != ACCESS_OVERWRITTEN) {
        entry->place = find_place(namer, accessor, access->address);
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
                               const struct stallmap_sample *taken, struct resolved_sample *sample)
{
    struct sample_entry *entry = &sample->entry;
    if (!(taken->flags & STALLMAP_SAMPLE_ADDRESS)) {
        bool is_access = taken->flags & (STALLMAP_SAMPLE_READ | STALLMAP_SAMPLE_WRITE);
        /* IBS samples every kind of operation. A signal's sample has no registers at a system call. */
        bool sees_all = taken->method == STALLMAP_METHOD_IBS || taken->method == STALLMAP_METHOD_SIGNAL;
        entry->finding = sees_all && !is_access && !(taken->flags & STALLMAP_SAMPLE_FETCH)
                             ? FINDING_NO_ACCESS
                             : FINDING_NO_ADDRESS;
        return;
    }
    entry->finding = FINDING_EXACT;
    entry->place = find_place(namer, accessor, taken->address);
    if (sample->access.outcome < ACCESS_OVERWRITTEN)
        return;
    entry->size = entry->size ? entry->size : sample->access.size;
    /* The load half of an increment is sampled as a read, though its instruction writes too. */
    if (!sample->access.has_destination)
        entry->flags |= direction_flags(&sample->access);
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
                      struct known_code *known, struct resolved_sample *sample)
{
    struct process *process = accessor->thread->process;
    struct code_address code = code_at(process, sample->instruction ? sample->instruction : ip);
    sample->entry.code = code_id(&namer->codes, process, code, ip, accessor->state);
    if (known && !awaits_hint(code)) {
        known->id = sample->entry.code;
        known->access = sample->access;
    }
}

static uint32_t sampler_id(struct namer *namer, enum stallmap_method method, const struct event *event)
{
    struct journal *journal = namer->processes->journal;
    struct sampler_key key = {event->sample.event_name, method, event->sample.taken.unit};
    struct sampler_row *row = TABLE_GET(&namer->samplers, &key);
    if (!journal_check(journal, row))
        return 0;
    if (!row->id) {
        row->id = journal_next_id(journal, ENTRY_SAMPLER);
        journal_add(journal, ENTRY_SAMPLER,
                    &(struct sampler_entry){row->id, method, key.unit, key.event,
                                            namer->options.sees_kernel && method == STALLMAP_METHOD_TIMER});
    }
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
    entry->code = 0;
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

void namer_resolve(struct namer *namer, struct thread *thread, const struct event *event,
                   struct resolved_sample *sample)
{
    const struct stallmap_sample *taken = &event->sample.taken;
    struct process *process = thread->process;
    process_cover(process, taken->ip, namer->processes->misses_mappings);
    struct code_address code = code_at(process, taken->ip);
    if (code.mapping)
        code.mapping->module->touches++;
    struct known_code *known = known_code_at(namer, code, event);
    bool is_known = known && known->id;
    struct accessor accessor = {.thread = thread, .time = event->time};
    if (!is_known)
        accessor.ip = link_code(process, code);
    struct thread_state state;
    bool has_address = taken->flags & STALLMAP_SAMPLE_ADDRESS;
    if (event->sample.state) {
        state = *event->sample.state;
        state.thread_pointer = state.thread_pointer ? state.thread_pointer : thread->pointer;
        accessor.state = &state;
    }
    /* Registers lead to a stalled access only if the interrupt came at a random time. */
    enum stallmap_method method = taken->method ?: namer->method;
    bool probed = taken->flags & SAMPLE_PROBED,
         needs_registers = !has_address && (probed || method != STALLMAP_METHOD_EVENT);
    bool by_registers = needs_registers && accessor.state;
    begin_sample(event, thread_id(thread), sample);
    sample->entry.sampler = probed ? 0 : sampler_id(namer, method, event);
    sample->access = is_known ? known->access : (struct access){0};
    if (!is_known && (has_address || by_registers))
        sample->access = decode_access(namer, &accessor, taken);
    sample->instruction = sample->access.instruction;
    accessor.displacement = sample->access.displacement;
    if (by_registers)
        locate_by_registers(namer, &accessor, taken, sample);
    else
        locate_by_hardware(namer, &accessor, taken, sample);
    if (is_known)
        sample->entry.code = known->id;
    else if (!namer->options.addresses_only)
        name_code(namer, &accessor, taken->ip, known, sample);
    if (!probed)
        diagnose_at_sample(process, needs_registers, namer->processes->options.expects_tracker);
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
