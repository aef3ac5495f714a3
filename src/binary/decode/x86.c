/* x86-64 control flow, flags and assembly text. */
#include "binary/decode/x86.h"

#include <Zydis/Zydis.h>
#include <stdio.h>

/* 0 to 15 are the condition codes of the encoding. */
enum { CONDITION_OTHER = 16 };

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return FLOW_PADDING;
    case ZYDIS_MNEMONIC_ENDBR64:
        return FLOW_LANDING;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT3:
        return FLOW_KERNEL;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_END;
    default:
        return decoded->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_ON;
    }
}

static uint16_t condition_of(const ZydisDecodedInstruction *decoded)
{
    unsigned row = decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70;
    return (decoded->opcode & 0xf0) == row ? decoded->opcode & 0xf : CONDITION_OTHER;
}

static void find_target(const ZydisDecodedInstruction *decoded, uint64_t next, struct outline *outline)
{
    if (decoded->raw.imm[0].is_relative) {
        outline->target_kind = TARGET_DIRECT;
        outline->target = next + decoded->raw.imm[0].value.u;
    } else if (decoded->raw.modrm.mod == 3) {
        outline->target_kind = TARGET_REGISTER;
        outline->target = x86_register(decoded->raw.modrm.rm + 8u * decoded->raw.rex.B);
    } else if (decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == 5) {
        outline->target_kind = TARGET_SLOT;
        outline->target = next + (uint64_t)decoded->raw.disp.value;
    }
}

static bool x86_outline(struct code code, size_t at, struct outline *outline)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.bytes + at, code.size - at, &decoded)))
        return false;
    *outline = (struct outline){.length = decoded.length,
                                .flow = flow_of(&decoded),
                                .returns = decoded.mnemonic == ZYDIS_MNEMONIC_RET};
    if (outline->flow == FLOW_BRANCH)
        outline->condition = condition_of(&decoded);
    if (outline->flow == FLOW_BRANCH || outline->flow == FLOW_JUMP || outline->flow == FLOW_CALL)
        find_target(&decoded, code.start + at + decoded.length, outline);
    return true;
}

static bool x86_describe(struct code code, size_t at, char *text, size_t size)
{
    ZydisDisassembledInstruction shown;
    if (ZYAN_FAILED(ZydisDisassembleATT(ZYDIS_MACHINE_MODE_LONG_64, code.start + at, code.bytes + at,
                                        code.size - at, &shown)))
        return false;
    snprintf(text, size, "%s", shown.text);
    return true;
}

static enum answer x86_branch_taken(uint16_t condition, const struct thread_state *state)
{
    if (condition == CONDITION_OTHER || !state->flags_known)
        return ANSWER_UNKNOWN;
    bool carry = state->flags & X86_CARRY, zero = state->flags & X86_ZERO, sign = state->flags & X86_SIGN;
    bool overflow = state->flags & X86_OVERFLOW, parity = state->flags & X86_PARITY, less = sign != overflow;
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return holds[condition / 2] != (condition & 1) ? ANSWER_YES : ANSWER_NO;
}

bool x86_flags_fit_result(uint64_t flags, uint64_t result, unsigned bits)
{
    int64_t value = (int64_t)extend(result, bits, true);
    uint64_t expected = (value == 0 ? X86_ZERO : 0u) | (value < 0 ? X86_SIGN : 0u) |
                        (__builtin_parityll(result & 0xff) ? 0u : X86_PARITY);
    return (flags & (X86_ZERO | X86_SIGN | X86_PARITY)) == expected;
}

bool x86_flags_fit_comparison(uint64_t flags, uint64_t left, uint64_t right, unsigned bits)
{
    bool below = extend(left, bits, false) < extend(right, bits, false);
    bool less = (int64_t)extend(left, bits, true) < (int64_t)extend(right, bits, true);
    return x86_flags_fit_result(flags, left - right, bits) && below == !!(flags & X86_CARRY) &&
           less == (!(flags & X86_SIGN) != !(flags & X86_OVERFLOW));
}

const struct instruction_set x86_instructions = {
    .frame_register = X86_RBP,
    .stack_register = X86_RSP,
    .return_pops = true,
    .outline = x86_outline,
    .lift = x86_lift,
    .describe = x86_describe,
    .branch_taken = x86_branch_taken,
};
