#include "binary/decode/word_moves.h"

#include "binary/decode/x86.h"

#include <Zydis/Zydis.h>

enum { NOWHERE = UINT8_MAX, WORD_BITS = 64 };

static void add_move(struct word_moves *moves, unsigned to, unsigned from)
{
    if (to != NOWHERE && from != NOWHERE && moves->count < COUNT_OF(moves->items)) {
        moves->items[moves->count].to = (uint8_t)to;
        moves->items[moves->count++].from = (uint8_t)from;
    }
}

static unsigned vector_number(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NOWHERE;
    ZydisRegister full = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    unsigned number = (unsigned)full - ZYDIS_REGISTER_ZMM0;
    return number < VECTOR_COUNT ? number : NOWHERE;
}

static unsigned word_of(const ZydisDecodedOperand *operand, unsigned lane)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return lane < operand->size / WORD_BITS ? FIRST_MEMORY_WORD + lane : NOWHERE;
    if (vector_number(operand) != NOWHERE)
        return FIRST_LANE + vector_number(operand) * VECTOR_LANES + lane;
    bool general = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value >= ZYDIS_REGISTER_RAX &&
                   operand->reg.value <= ZYDIS_REGISTER_R15;
    return general && !lane ? x86_register(operand->reg.value - ZYDIS_REGISTER_RAX) : NOWHERE;
}

static void set_lanes(struct word_moves *moves, const ZydisDecodedOperand *target, unsigned low,
                      unsigned high)
{
    add_move(moves, word_of(target, 0), low);
    add_move(moves, word_of(target, 1), high);
}

/* pshufd picks 32-bit halves, two bits for each. */
static unsigned shuffled_word(const ZydisDecodedOperand *source, uint64_t choice)
{
    return choice == 0x4 ? word_of(source, 0) : choice == 0xe ? word_of(source, 1) : NOWHERE;
}

static void find_moves(const ZydisDecodedInstruction *is, const ZydisDecodedOperand *operands,
                       struct word_moves *moves)
{
    unsigned count = is->operand_count_visible;
    bool has_constant = operands[count - 1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint64_t constant = has_constant ? operands[--count].imm.value.u : 0;
    if (count < 2)
        return;
    /* Without a VEX prefix, the target is the first source too. */
    const ZydisDecodedOperand *target = operands, *left = &operands[count - 2], *right = &operands[count - 1];
    bool stores = target->type == ZYDIS_OPERAND_TYPE_MEMORY;
    const char *name = ZydisMnemonicGetString(is->mnemonic);
    name += name[0] == 'v';
    if (starts_with(name, "movdq") || starts_with(name, "movup") || starts_with(name, "movap")) {
        for (unsigned lane = 0; lane < target->size / WORD_BITS && lane < VECTOR_LANES; lane++)
            add_move(moves, word_of(target, lane), word_of(right, lane));
    } else if (strcmp(name, "movq") == 0) {
        add_move(moves, word_of(target, 0), word_of(right, 0));
    } else if (starts_with(name, "movlp") || strcmp(name, "movsd") == 0) {
        bool keeps_high = name[3] == 'l' || right->type == ZYDIS_OPERAND_TYPE_REGISTER;
        set_lanes(moves, target, word_of(right, 0), keeps_high ? word_of(left, 1) : NOWHERE);
    } else if (starts_with(name, "movhp") && stores) {
        add_move(moves, word_of(target, 0), word_of(right, 1));
    } else if (starts_with(name, "movhp") || strcmp(name, "movlhps") == 0 ||
               strcmp(name, "punpcklqdq") == 0 || strcmp(name, "unpcklpd") == 0 ||
               (strcmp(name, "pinsrq") == 0 && constant % 2)) {
        set_lanes(moves, target, word_of(left, 0), word_of(right, 0));
    } else if (strcmp(name, "punpckhqdq") == 0 || strcmp(name, "unpckhpd") == 0) {
        set_lanes(moves, target, word_of(left, 1), word_of(right, 1));
    } else if (strcmp(name, "movhlps") == 0) {
        set_lanes(moves, target, word_of(right, 1), word_of(left, 1));
    } else if (strcmp(name, "pextrq") == 0) {
        add_move(moves, word_of(target, 0), word_of(right, constant % 2));
    } else if (strcmp(name, "movddup") == 0 || strcmp(name, "pbroadcastq") == 0) {
        set_lanes(moves, target, word_of(right, 0), word_of(right, 0));
    } else if (strcmp(name, "pshufd") == 0) {
        set_lanes(moves, target, shuffled_word(right, constant & 0xf),
                  shuffled_word(right, constant >> 4 & 0xf));
    } else if (strcmp(name, "shufpd") == 0) {
        set_lanes(moves, target, word_of(left, constant % 2), word_of(right, constant / 2 % 2));
    } else if ((strcmp(name, "inserti128") == 0 || strcmp(name, "insertf128") == 0) && constant % 2) {
        set_lanes(moves, target, word_of(left, 0), word_of(left, 1));
        add_move(moves, word_of(target, 2), word_of(right, 0));
        add_move(moves, word_of(target, 3), word_of(right, 1));
    }
}

static struct word_moves x86_word_moves(struct code code, size_t at)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct word_moves moves = {0};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.bytes + at, code.size - at, &is, operands)))
        return moves;
    bool uses_vectors = false;
    for (unsigned i = 0; i < is.operand_count; i++) {
        unsigned number = vector_number(&operands[i]);
        uses_vectors |= number != NOWHERE;
        if (number != NOWHERE && operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            moves.vectors_written |= (uint16_t)(1u << number);
    }
    bool masked = is.avx.mask.reg > ZYDIS_REGISTER_K0;
    if (uses_vectors && !masked && is.operand_count_visible)
        find_moves(&is, operands, &moves);
    return moves;
}

/* ldp and stp of 64-bit general registers. */
static struct word_moves a64_word_moves(struct code code, size_t at)
{
    enum { ZERO_REGISTER = 31, LOADS = 1 << 22 };
    struct word_moves moves = {0};
    uint32_t bits;
    memcpy(&bits, code.bytes + at, sizeof bits);
    for (unsigned i = 0; (bits & 0xfe000000) == 0xa8000000 && i < 2; i++) {
        unsigned number = bits >> 10 * i & 31, memory = FIRST_MEMORY_WORD + i;
        if (number != ZERO_REGISTER)
            add_move(&moves, bits & LOADS ? number : memory, bits & LOADS ? memory : number);
    }
    return moves;
}

struct word_moves word_moves_at(const struct routine *routine, uint32_t at)
{
    return routine->set == &x86_instructions ? x86_word_moves(routine->code, at)
                                             : a64_word_moves(routine->code, at);
}
