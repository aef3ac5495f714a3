/* Recognises the copies of one access in an unrolled loop. */
#include "binary/decode/plan.h"

enum { REACH = 64 }; /* instructions on each side */

struct siblings {
    int64_t offsets[2 * REACH + 1]; /* from the access itself */
    unsigned count;
    uint64_t advance; /* of the address in one pass; 0 if the code does not say */
};

struct seen_access {
    struct sum address;
    uint16_t size;
    bool write;
};

/* How far an address moves when the registers that it is made of have each moved by a constant. */
static uint64_t advance_of(const struct symbolic *machine, const struct sum *address)
{
    uint64_t advance = 0;
    for (unsigned i = 0; i < address->count; i++) {
        struct sum entry = sum_of_atom(address->atoms[i]);
        if (address->atoms[i] >= COUNT_OF(machine->registers) ||
            !sum_same_terms(&machine->registers[address->atoms[i]], &entry))
            return 0;
        advance += machine->registers[address->atoms[i]].constant * address->factors[i];
    }
    return (int64_t)advance < 0 ? -advance : advance;
}

static void find_siblings(const struct routine *routine, uint32_t own_at, struct symbolic *machine,
                          struct siblings *siblings)
{
    struct seen_access seen[COUNT_OF(siblings->offsets)], own = {0};
    unsigned count = 0;
    uint32_t first = routine_look_back(routine, own_at, REACH), at = first;
    symbolic_start(machine, routine->set);
    for (unsigned steps = 0; steps < COUNT_OF(seen); steps++) {
        struct instruction instruction;
        if (!routine_lift(routine, at, &instruction))
            break;
        struct seen_access access = {symbolic_address(machine, &instruction.memory), instruction.memory.size,
                                     instruction.memory.write};
        symbolic_step(machine, &instruction);
        if (machine->exhausted)
            break;
        seen[count++] = access;
        if (at == own_at)
            own = access;
        struct outline outline = routine_outline(routine, at);
        if (at >= own_at && outline.target_kind == TARGET_DIRECT && outline.flow != FLOW_CALL &&
            outline.target == routine->code.start + first) {
            siblings->advance = advance_of(machine, &own.address);
            break;
        }
        at += outline.length;
        if (!routine_runs_straight_into(routine, at))
            break;
    }
    for (unsigned i = 0; own.size && i < count; i++) {
        int64_t offset = (int64_t)(seen[i].address.constant - own.address.constant);
        if (seen[i].size == own.size && seen[i].write == own.write && offset > -INT32_MAX &&
            offset < INT32_MAX && sum_same_terms(&seen[i].address, &own.address))
            siblings->offsets[siblings->count++] = offset;
    }
}

static bool has_sibling(const struct siblings *siblings, int64_t offset)
{
    for (unsigned i = 0; i < siblings->count; i++)
        if (siblings->offsets[i] == offset)
            return true;
    return false;
}

static uint32_t run_length(const struct siblings *siblings, int64_t spacing)
{
    uint32_t length = 1;
    for (int64_t offset = spacing; has_sibling(siblings, offset); offset += spacing)
        length++;
    for (int64_t offset = -spacing; has_sibling(siblings, offset); offset -= spacing)
        length++;
    return length;
}

void find_unrolling(const struct routine *routine, uint32_t at, struct symbolic *machine,
                    struct access *access)
{
    struct siblings siblings = {0};
    find_siblings(routine, at, machine, &siblings);
    for (unsigned i = 0; i < siblings.count; i++) {
        int64_t spacing = llabs(siblings.offsets[i]);
        uint32_t length = spacing ? run_length(&siblings, spacing) : 0;
        /* Copies fill a pass. Neighbouring fields of one element do not. */
        if (siblings.advance && length * (uint64_t)spacing != siblings.advance)
            continue;
        if (length > access->unroll_count) {
            access->unroll_count = length;
            access->unroll_spacing = (uint32_t)spacing;
        }
    }
}
