/* Where calls and jumps go. */
#include "binary/decode/routine.h"
#include "binary/internal.h"

struct decoded_call {
    uint64_t key; /* the return address */
    bool found;
    struct transfer call;
};

struct destination transfer_destination(struct binary *binary, struct transfer transfer)
{
    if (transfer.through_slot)
        return slot_destination(binary, transfer.target);
    if (!is_stub(binary, transfer.target))
        return (struct destination){.address = transfer.target};
    struct routine *stub = binary_routine(binary, transfer.target);
    struct transfer jump;
    if (stub && routine_exits(stub, &jump, 1) && jump.through_slot)
        return slot_destination(binary, jump.target);
    return (struct destination){0};
}

struct destination named_destination(struct binary *binary, struct transfer transfer)
{
    struct destination destination = transfer_destination(binary, transfer);
    const struct symbol *symbol =
        destination.address ? symbol_starting_at(binary, destination.address) : NULL;
    if (symbol && !destination.import)
        destination.import = symbol->raw;
    return destination;
}

/* Saves decoding the whole caller: the bytes before a return address hardly ever spell a call to the very
 * start of a function by chance. */
static bool direct_call_before(struct binary *binary, uint64_t return_address, struct transfer *call)
{
    uint8_t bytes[5];
    size_t size = binary->architecture == ARCHITECTURE_ARM64 ? 4 : 5;
    struct span instruction = {return_address - size, size}, callee;
    if (!binary_read(binary, instruction, bytes))
        return false;
    struct routine *alone =
        routine_decode(binary->architecture, (struct code){instruction.start, bytes, size});
    bool found = routine_call_before(alone, return_address, call) && call->instruction == instruction.start;
    routine_free(alone);
    return found && routine_bounds(binary, call->target, &callee) && callee.start == call->target;
}

bool call_before(struct binary *binary, uint64_t return_address, struct transfer *call)
{
    bool added;
    struct decoded_call *row = CACHE_ROW(&binary->calls, struct decoded_call, &return_address, &added);
    if (!row)
        return false;
    if (added)
        row->found =
            direct_call_before(binary, return_address, &row->call) ||
            routine_call_before(binary_routine(binary, return_address - 1), return_address, &row->call);
    *call = row->call;
    return row->found;
}

static bool exit_at(struct binary *binary, uint64_t address, struct transfer *jump)
{
    const struct routine *routine = binary_routine(binary, address);
    for (size_t i = 0; routine && i < routine->exits.count; i++)
        if ((*jump = routine->exits.items[i]).instruction == address)
            return true;
    return false;
}

const char *binary_called_import(struct binary *binary, uint64_t call)
{
    struct transfer transfer;
    if (!call_before(binary, call + 1, &transfer) && !exit_at(binary, call, &transfer))
        return NULL;
    struct destination destination = transfer_destination(binary, transfer);
    return destination.address ? NULL : destination.import;
}

bool binary_called_pointer(struct binary *binary, uint64_t return_address, const struct thread_state *state,
                           uint64_t *target)
{
    if (call_before(binary, return_address, &(struct transfer){0}))
        return false;
    const struct routine *routine = binary_routine(binary, return_address - 1);
    uint32_t after;
    if (!routine_locate(routine, return_address, &after) || !(routine->marks[after] & MARK_RETURNED_TO))
        return false;
    struct outline call = routine_outline(routine, routine_previous(routine, after));
    if (call.flow != FLOW_CALL || call.target_kind != TARGET_REGISTER || call.target >= REGISTER_COUNT ||
        !((state->known & preserved_registers(binary->architecture)) >> call.target & 1))
        return false;
    *target = state->registers[call.target];
    return true;
}
