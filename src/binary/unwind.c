/* One step up the stack, by the call frame information. */
#include "binary/expression.h"

Dwarf_Frame *unwind_rules(struct binary *binary, uint64_t ip)
{
    if (!binary->cfi_sought) {
        binary->cfi_sought = true;
        binary->cfi = dwarf_getcfi_elf(binary->file.elf);
        if (!elf_file_intact(&binary->file)) {
            dwarf_cfi_end(binary->cfi);
            binary->cfi = NULL;
        }
    }
    Dwarf_Frame *rules = NULL;
    if (dwarf_cfi_addrframe(binary->cfi, ip, &rules) == 0 ||
        dwarf_cfi_addrframe(dwarf_getcfi(debug_dwarf(binary)), ip, &rules) == 0)
        return rules;
    return NULL;
}

uint32_t preserved_registers(enum architecture architecture)
{
    /* x19 to x29; or rbx, rbp and r12 to r15. */
    return architecture == ARCHITECTURE_ARM64 ? 0x3ff80000 : 0xf048;
}

/* A register without a rule has not been touched, if `usually_kept`. */
static bool caller_register(const struct activation *activation, Dwarf_Frame *rules, unsigned number,
                            bool usually_kept, uint64_t *value)
{
    Dwarf_Op space[3];
    struct expression rule;
    if (dwarf_frame_register(rules, (int)number, space, &rule.operations, &rule.count) != 0)
        return false;
    if (rule.count)
        return location_read(activation, rule, 0, value);
    *value = activation->state->registers[number];
    return (usually_kept || !rule.operations) && activation->state->known >> number & 1;
}

bool binary_unwind(struct binary *binary, uint64_t ip, struct thread_state *state, uint64_t *return_address)
{
    if (binary->architecture == ARCHITECTURE_OTHER)
        return false;
    AUTO_FREE Dwarf_Frame *rules = unwind_rules(binary, ip);
    struct activation activation = {.ip = ip, .state = state};
    activation_apply_rules(&activation, rules);
    if (!activation.has_frame_address)
        return false;
    unsigned link = (unsigned)dwarf_frame_info(rules, NULL, NULL, NULL);
    if (link >= COUNT_OF(state->registers) ||
        !caller_register(&activation, rules, link, false, return_address))
        return false;
    if (binary->architecture == ARCHITECTURE_ARM64)
        *return_address &= (UINT64_C(1) << 48) - 1; /* without its authentication code */

    struct thread_state caller = *state;
    unsigned stack = stack_register(binary->architecture);
    caller.flags_known = false;
    caller.known = 1u << stack;
    caller.registers[stack] = activation.frame_address;
    for (unsigned number = 0; number < COUNT_OF(state->registers); number++)
        if (preserved_registers(binary->architecture) >> number & 1 &&
            caller_register(&activation, rules, number, true, &caller.registers[number]))
            caller.known |= 1u << number;
    *state = caller;
    return *return_address != 0;
}
