/* Any bytes, as x86-64 or arm64 code, give answers that lie within that code and do not depend on what was
 * asked before. The first byte chooses the architecture, and the next 16 give the registers. */
#include "base/table.h"
#include "binary/access.h"
#include "fuzz.h"

enum { HEADER = 17, START = 0x401000, MOST_PLACES = 256, STACK_WORDS = 16 };

static struct thread_state state_from(const uint8_t *seed, uint64_t stack[STACK_WORDS])
{
    static const uint64_t values[] = {0, 1, 8, START, 0x7ffc0000, 0x7f0000001000, INT64_MAX, UINT64_MAX};
    struct thread_state state = {.flags_known = seed[0] & 1,
                                 .flags = hash_bytes(seed + 1, 1),
                                 .known = seed[2] & 1 ? (uint32_t)hash_bytes(seed + 2, 1) : UINT32_MAX,
                                 .thread_pointer = values[seed[3] % COUNT_OF(values)],
                                 .stack_address = 0x7ffc0000,
                                 .stack = (const uint8_t *)stack,
                                 .stack_size = seed[4] % (STACK_WORDS * sizeof *stack + 1)};
    for (size_t i = 0; i < COUNT_OF(state.registers); i++)
        state.registers[i] = stack[i % STACK_WORDS] =
            values[(seed[5 + i / 3] >> i % 3 * 3) % COUNT_OF(values)];
    return state;
}

static uint64_t digest(struct access access, struct code code)
{
    FUZZ_CHECK(access.outcome <= ACCESS_EXACT);
    if (access.outcome < ACCESS_OVERWRITTEN)
        return access.outcome;
    FUZZ_CHECK(access.instruction - code.start < code.size && access.unroll_count >= 1);
    uint64_t address = access.outcome == ACCESS_OVERWRITTEN ? 0 : access.address;
    return hash_mix(hash_mix(access.instruction, address), access.outcome + 8u * access.size);
}

static uint64_t ask(struct routine *routine, struct code code, uint64_t ip, const struct thread_state *state)
{
    char text[24];
    struct transfer call;
    FUZZ_CHECK(routine_describe(routine, ip, text, sizeof text) <= code.start + code.size - ip);
    if (routine_call_before(routine, ip, &call))
        FUZZ_CHECK(call.instruction >= code.start && call.instruction < ip);
    FUZZ_CHECK(routine_access_at(routine, ip, NULL, 0).outcome <= ACCESS_OVERWRITTEN);
    return hash_mix(digest(routine_access_before(routine, ip, state, 0), code) + ip,
                    3 * digest(routine_access_at(routine, ip, state, 0x1000), code));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < HEADER)
        return 0;
    enum architecture architecture = data[0] & 1 ? ARCHITECTURE_ARM64 : ARCHITECTURE_X86_64;
    uint64_t stack[STACK_WORDS], forwards = 0, backwards = 0;
    struct thread_state state = state_from(data + 1, stack);
    struct code code = {START, data + HEADER, size - HEADER};
    struct routine *first = routine_decode(architecture, code), *second = routine_decode(architecture, code);
    for (size_t last = MIN(code.size, MOST_PLACES), i = 0; i <= last; i++) {
        forwards += ask(first, code, START + code.size - last + i, &state);
        backwards += ask(second, code, START + code.size - i, &state);
    }
    FUZZ_CHECK(forwards == backwards);
    struct transfer exits[2];
    FUZZ_CHECK(routine_exits(first, exits, COUNT_OF(exits)) <= code.size);
    routine_free(first);
    routine_free(second);
    return 0;
}
