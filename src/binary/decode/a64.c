/* A64 control flow and assembly text. */
#include "binary/decode/a64.h"

#include <inttypes.h>
#include <stdio.h>

/* A condition is its kind, whether it is negated, a register, and a bit's number, a width or a code. */
enum { TEST_FLAGS, TEST_REGISTER, TEST_BIT };

static uint16_t make_condition(unsigned kind, bool negated, unsigned number, unsigned detail)
{
    return (uint16_t)(kind << 12 | (unsigned)negated << 11 | number << 6 | detail);
}

static enum answer a64_branch_taken(uint16_t condition, const struct thread_state *state)
{
    unsigned kind = field(condition, 13, 12), number = field(condition, 10, 6),
             detail = field(condition, 5, 0);
    if (kind == TEST_FLAGS ? !state->flags_known : number == A64_ZERO || !register_known(state, number))
        return ANSWER_UNKNOWN;
    uint32_t flags = (uint32_t)state->flags;
    bool negative = bit(flags, 31), zero = bit(flags, 30), carry = bit(flags, 29), overflow = bit(flags, 28);
    const bool codes[] = {
        zero, carry, negative, overflow, carry && !zero, negative == overflow, negative == overflow && !zero,
        true};
    bool holds = kind == TEST_FLAGS      ? codes[detail]
                 : kind == TEST_REGISTER ? !extend(state->registers[number], detail + 1, false)
                                         : !(state->registers[number] >> detail & 1);
    return holds != bit(condition, 11) ? ANSWER_YES : ANSWER_NO;
}

/* A PLT stub is adrp x16; ldr x17, [x16, #slot]; add x16, x16, #slot; perhaps an authentication; br x17. */
static bool find_plt_slot(struct code code, size_t at, uint64_t *slot)
{
    if (at >= 4 && matches(a64_word(code, at - 4), 0xffffffbf, 0xd503219f))
        at -= 4;
    if (at < 12)
        return false;
    uint32_t page = a64_word(code, at - 12), load = a64_word(code, at - 8), add = a64_word(code, at - 4);
    *slot = a64_relative_address(page, code.start + at - 12) + field(load, 21, 10) * UINT64_C(8);
    return matches(page, 0x9f00001f, 0x90000010) && matches(load, 0xffc003ff, 0xf9400211) &&
           matches(add, 0xffc003ff, 0x91000210);
}

static void outline_register_branch(struct code code, size_t at, struct outline *outline)
{
    uint32_t word = a64_word(code, at);
    unsigned kind = field(word, 23, 21);
    outline->flow = kind == 0 ? FLOW_JUMP : kind == 1 ? FLOW_CALL : FLOW_END;
    outline->returns = kind == 2;
    if (word == 0xd61f0220 && find_plt_slot(code, at, &outline->target)) {
        outline->target_kind = TARGET_SLOT;
    } else if (outline->flow != FLOW_END) {
        outline->target_kind = TARGET_REGISTER;
        outline->target = field(word, 9, 5);
    }
}

static struct outline direct(enum flow flow, uint64_t ip, int64_t words, uint16_t condition)
{
    return (struct outline){4, flow, TARGET_DIRECT, ip + (uint64_t)words * 4, condition, false};
}

static bool a64_outline(struct code code, size_t at, struct outline *outline)
{
    if (code.size - at < 4 || (code.start + at) % 4)
        return false;
    uint32_t word = a64_word(code, at);
    uint64_t ip = code.start + at;
    unsigned tested = field(word, 4, 0);
    *outline = (struct outline){.length = 4};
    if (matches(word, 0x7c000000, 0x14000000))
        *outline = direct(bit(word, 31) ? FLOW_CALL : FLOW_JUMP, ip, signed_field(word, 25, 0), 0);
    else if (matches(word, 0xff000000, 0x54000000))
        *outline =
            direct(FLOW_BRANCH, ip, signed_field(word, 23, 5),
                   make_condition(TEST_FLAGS, bit(word, 0) && field(word, 3, 1) != 7, 0, field(word, 3, 1)));
    else if (matches(word, 0x7e000000, 0x34000000))
        *outline = direct(FLOW_BRANCH, ip, signed_field(word, 23, 5),
                          make_condition(TEST_REGISTER, bit(word, 24), tested, bit(word, 31) ? 63 : 31));
    else if (matches(word, 0x7e000000, 0x36000000))
        *outline = direct(
            FLOW_BRANCH, ip, signed_field(word, 18, 5),
            make_condition(TEST_BIT, bit(word, 24), tested, field(word, 31, 31) << 5 | field(word, 23, 19)));
    else if (matches(word, 0xfe000000, 0xd6000000))
        outline_register_branch(code, at, outline);
    else if (matches(word, 0xff000000, 0xd4000000))
        outline->flow = matches(word, 0xffe0001f, 0xd4000001) ? FLOW_KERNEL : FLOW_END;
    else if (matches(word, 0xffffff3f, 0xd503241f))
        outline->flow = FLOW_LANDING;
    else if (word == 0xd503201f)
        outline->flow = FLOW_PADDING;
    return field(word, 31, 16) != 0; /* udf */
}

static void describe_address(const struct formula *address, char *text, size_t size)
{
    char base[8] = "sp", index[48] = "";
    if (address->base.source == PSEUDO_BIAS) {
        snprintf(text, size, "0x%" PRIx64, (uint64_t)address->constant);
        return;
    }
    if (address->base.source != A64_SP)
        snprintf(base, sizeof base, address->base.source < A64_SP ? "x%u" : "?", address->base.source);
    if (address->index.source == PSEUDO_UNKNOWN)
        strcpy(index, "+?");
    else if (address->index.factor)
        snprintf(index, sizeof index, "+%c%u*%" PRId64, address->index.bits == 64 ? 'x' : 'w',
                 address->index.source, address->index.factor);
    else if (address->constant)
        snprintf(index, sizeof index, "%+" PRId64, address->constant);
    snprintf(text, size, "%s%s", base, index);
}

/* Mnemonics are not decoded: the text is the word as an assembler takes it, and what it does to memory. */
static bool a64_describe(struct code code, size_t at, char *text, size_t size)
{
    static const char *const verbs[2][2] = {{"prefetch", "store"}, {"load", "update"}};
    struct instruction instruction;
    const struct memory_operand *memory = &instruction.memory;
    if (!a64_lift(code, at, &instruction) || !memory->size) {
        snprintf(text, size, ".inst 0x%08x", a64_word(code, at));
        return true;
    }
    char address[64];
    describe_address(&memory->address, address, sizeof address);
    snprintf(text, size, ".inst 0x%08x // %s [%s]", a64_word(code, at), verbs[memory->read][memory->write],
             address);
    return true;
}

const struct instruction_set a64_instructions = {
    .fixed_length = 4,
    .frame_register = A64_FRAME,
    .stack_register = A64_SP,
    .outline = a64_outline,
    .lift = a64_lift,
    .describe = a64_describe,
    .branch_taken = a64_branch_taken,
};
