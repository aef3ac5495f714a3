/* One step up the stack, by the call frame information. */
#include "binary/expression.h"

#include <dwarf.h>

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

enum { SAVED_MAX = 12 }; /* the preserved registers of arm64, and the link */

/* Nearly all rules find the frame at a register plus a constant, and saved registers at constants from there.
 * Those are kept, since libdw takes microseconds to work one out. */
struct plain_rules {
    uint64_t key; /* the instruction */
    bool plain, outermost;
    uint8_t base, link;
    int32_t frame_offset;
    uint32_t saved, untouched;  /* a bit for each register */
    int16_t offsets[SAVED_MAX]; /* of the saved ones, in order */
};

static bool simplify(Dwarf_Frame *rules, uint32_t preserved, struct plain_rules *plain)
{
    struct expression rule;
    unsigned link = (unsigned)dwarf_frame_info(rules, NULL, NULL, NULL);
    if (link >= REGISTER_COUNT || dwarf_frame_cfa(rules, &rule.operations, &rule.count) != 0 ||
        rule.count != 1 || rule.operations->atom != DW_OP_bregx ||
        rule.operations->number >= REGISTER_COUNT ||
        (int64_t)rule.operations->number2 != (int32_t)rule.operations->number2)
        return false;
    plain->link = (uint8_t)link;
    plain->base = (uint8_t)rule.operations->number;
    plain->frame_offset = (int32_t)rule.operations->number2;
    for (uint32_t left = preserved | 1u << link; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        Dwarf_Op space[3];
        if (dwarf_frame_register(rules, number, space, &rule.operations, &rule.count) != 0)
            return false;
        bool adds = rule.count == 2 && rule.operations[1].atom == DW_OP_plus_uconst;
        int64_t offset = adds ? (int64_t)rule.operations[1].number : 0;
        if (!rule.count && number == (int)link && rule.operations) {
            plain->outermost = true;
        } else if (!rule.count) {
            plain->untouched |= 1u << number;
        } else if (rule.operations->atom == DW_OP_call_frame_cfa && (adds || rule.count == 1) &&
                   offset == (int16_t)offset) {
            plain->offsets[__builtin_popcount(plain->saved)] = (int16_t)offset;
            plain->saved |= 1u << number;
        } else {
            return false;
        }
    }
    return true;
}

/* These two turn `state` into the caller's, with the return address in the register `*link`. */

static bool apply_plain(const struct plain_rules *rules, unsigned stack, struct thread_state *state,
                        unsigned *link)
{
    if (!register_known(state, rules->base))
        return false;
    uint64_t frame = state->registers[rules->base] + (uint64_t)rules->frame_offset;
    state->known &= rules->untouched;
    const int16_t *offset = rules->offsets;
    for (uint32_t left = rules->saved; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        if (thread_state_read(state, frame + (uint64_t)*offset++, WORD, &state->registers[number]))
            state->known |= 1u << number;
    }
    state->registers[stack] = frame;
    *link = rules->link;
    return true;
}

static bool apply_expressions(struct binary *binary, uint64_t ip, struct thread_state *state, unsigned *link)
{
    AUTO_FREE Dwarf_Frame *rules = unwind_rules(binary, ip);
    struct thread_state callee = *state;
    struct activation activation = {.ip = ip, .state = &callee};
    activation_apply_rules(&activation, rules);
    if (!activation.has_frame_address ||
        (*link = (unsigned)dwarf_frame_info(rules, NULL, NULL, NULL)) >= REGISTER_COUNT)
        return false;
    state->known &= preserved_registers(binary->architecture) | 1u << *link;
    for (uint32_t left = preserved_registers(binary->architecture) | 1u << *link; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        Dwarf_Op space[3];
        struct expression rule;
        bool failed = dwarf_frame_register(rules, number, space, &rule.operations, &rule.count) != 0;
        if (!failed && rule.count && location_read(&activation, rule, 0, &state->registers[number]))
            state->known |= 1u << number;
        else if (failed || rule.count)
            state->known &= ~(1u << number);
    }
    state->registers[stack_register(binary->architecture)] = activation.frame_address;
    return true;
}

bool binary_unwind(struct binary *binary, uint64_t ip, struct thread_state *state, uint64_t *return_address)
{
    bool added;
    struct plain_rules *rules = binary->architecture == ARCHITECTURE_OTHER
                                    ? NULL
                                    : CACHE_ROW(&binary->plain_rules, struct plain_rules, &ip, &added);
    if (rules && added) {
        AUTO_FREE Dwarf_Frame *full = unwind_rules(binary, ip);

        rules->plain = full && simplify(full, preserved_registers(binary->architecture), rules);
    }
    *return_address = 0;
    if (!rules || rules->outermost)
        return rules;
    unsigned link, stack = stack_register(binary->architecture);
    if (!(rules->plain ? apply_plain(rules, stack, state, &link)
                       : apply_expressions(binary, ip, state, &link)) ||
        !register_known(state, link))
        return false;
    /* On Arm, without its authentication code. */
    *return_address = state->registers[link] &
                      (binary->architecture == ARCHITECTURE_ARM64 ? (UINT64_C(1) << 48) - 1 : UINT64_MAX);
    state->known = (state->known & ~(1u << link)) | 1u << stack;
    state->flags_known = false;
    return true;
}
