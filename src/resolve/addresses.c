#include "resolve/addresses.h"

#include "process/diagnosis.h"
#include "resolve/place_types.h"

enum { WATCHED_BYTES = 8 };

static bool stopped_after_access(const struct addresses *addresses, const struct stallmap_sample *taken)
{
    if (taken->flags & STALLMAP_SAMPLE_ADDRESS)
        return taken->flags & STALLMAP_SAMPLE_IP_AFTER;
    if (taken->flags & SAMPLE_DATA_HIT)
        return addresses->places->architecture == ARCHITECTURE_X86_64;
    return !(taken->flags & (SAMPLE_CODE_HIT | STALLMAP_SAMPLE_KERNEL)) &&
           addresses->landing == SAMPLE_LANDS_AFTER;
}

struct access decode_access(const struct addresses *addresses, const struct accessor *accessor,
                            const struct stallmap_sample *taken)
{
    struct linked_address ip = accessor->ip;
    struct routine *generated = NULL;
    if (!ip.binary && accessor->state) {
        generated = generated_routine(accessor->thread->process, taken->ip);
        ip.address = taken->ip;
        const struct mapping *mapping = code_at(accessor->thread->process, taken->ip).mapping;
        if (!generated && mapping && mapping->kind == MAPPING_ANONYMOUS &&
            addresses->places->processes->options.live)
            diagnose_undescribed_code(accessor->thread->process);
    }
    struct routine *routine = ip.binary ? binary_routine(ip.binary, ip.address) : generated;
    struct access access = {.outcome = ACCESS_IN_DOUBT};
    if (routine && stopped_after_access(addresses, taken))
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

void find_place(const struct addresses *addresses, const struct accessor *accessor, uint64_t address,
                struct place *place)
{
    begin_place(addresses->places->processes, accessor->thread->process, address, place);
    if (!addresses->unnamed)
        name_place(addresses->places, accessor, place);
}

static uint64_t accessing_instruction(const struct access *access)
{
    return access->outcome >= ACCESS_OVERWRITTEN ? access->instruction : 0;
}

/* After `node = node->next`, the register holds the next node. At a breakpoint, memory still does. */
static uint32_t object_of_next_node(const struct addresses *addresses, const struct accessor *accessor,
                                    const struct access *access)
{
    unsigned number;
    if (!accessor->ip.binary || addresses->unnamed ||
        !binary_link_register(accessor->ip.binary, access->instruction - accessor->ip.bias, &number))
        return 0;
    const struct process *process = accessor->thread->process;
    uint64_t next = accessor->state->registers[number];

    if (access->outcome == ACCESS_EXACT && !process_read(process, access->address, &next, sizeof next))
        return 0;
    next += (uint64_t)access->displacement;
    struct place place = {0};
    if (range_map_find(&process->mappings, next))
        find_place(addresses, accessor, next, &place);
    return place.object;
}

void locate_by_registers(const struct addresses *addresses, struct accessor *accessor,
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
    /* Nothing tells which side of a string copy held it up, so the samples are dealt evenly. A fault is
     * nearly always the destination's. */
    if (access->has_destination &&
        (entry->activity == ACTIVITY_PAGE_FAULT || hash_bytes(&taken->time, sizeof taken->time) >> 63)) {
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
    accessor->instruction = accessing_instruction(access);
    accessor->base_only = access->outcome == ACCESS_BASE_ONLY;
    if (access->thread_relative) {
        entry->finding = FINDING_BASE_ONLY;
        entry->place.object = thread_object(addresses->places, STALLMAP_OBJECT_TLS, NULL, accessor->thread);
    } else if (access->outcome != ACCESS_OVERWRITTEN) {
        find_place(addresses, accessor, access->address, &entry->place);
        const struct process *process = accessor->thread->process;
        /* What was taken for the base points nowhere, so it was the index. */
        if (access->outcome == ACCESS_BASE_ONLY && !entry->place.extent &&
            !range_map_find(&process->mappings, access->address)) {
            entry->finding = FINDING_OVERWRITTEN;
            entry->place = (struct place){0};
        }
    }
    if (entry->finding == FINDING_OVERWRITTEN && !addresses->unnamed)
        type_lost_place(addresses->places, accessor, &entry->place);
    if (access->outcome == ACCESS_OVERWRITTEN ||
        (access->outcome == ACCESS_EXACT && taken->flags & SAMPLE_CODE_HIT))
        entry->place.next_object = object_of_next_node(addresses, accessor, access);
}

void locate_by_hardware(const struct addresses *addresses, struct accessor *accessor,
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
    accessor->instruction = accessing_instruction(&sample->access);
    find_place(addresses, accessor, taken->address, &entry->place);
    if (sample->access.outcome < ACCESS_OVERWRITTEN)
        return;
    entry->size = entry->size ? entry->size : sample->access.size;
    /* The load half of an increment is sampled as a read, though its instruction writes too. */
    if (!sample->access.has_destination)
        entry->flags |= direction_flags(&sample->access);
}
