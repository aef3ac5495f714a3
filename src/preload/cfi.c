#include "preload/cfi.h"

#include "base/cursor.h"
#include "preload/module.h"

/* In DWARF's numbering. */
#ifdef __aarch64__
enum { FP_REGISTER = 29, SP_REGISTER = 31 };
#else
enum { FP_REGISTER = 6, SP_REGISTER = 7 };
#endif

/* The DW_CFA_ operations. The last three carry an operand in their low six bits. */
enum {
    NOP = 0x00,
    ADVANCE_LOC1 = 0x02,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_EXPRESSION = 0x16,
    NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE,
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

#define UNCHANGED 0
#define UNKNOWN INT64_MIN

struct rules {
    uint64_t base_register;
    int64_t offset;
    int64_t return_at, fp_at; /* bytes from the frame's address, UNCHANGED or UNKNOWN */
};

struct interpreter {
    uint64_t code_factor, return_register;
    int64_t data_factor;
    size_t pointer_size;
    bool augmented;
    uint64_t location, wanted;
    struct rules rules, initial, remembered[4];
    size_t depth;
};

static int64_t read_signed(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor->left);
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

/* Of a DW_EH_PE_ encoding; 0 if it has no fixed size. */
static size_t encoded_size(uint8_t encoding)
{
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    return sizes[encoding % 8];
}

static struct cursor rest_of_module(const struct loaded_module *module, uintptr_t address)
{
    bool inside = address >= module->start && address < module->end;
    return cursor_over((const void *)address, inside ? module->end - address : 0);
}

/* A CIE or an FDE, after its length. */
static struct cursor entry_at(const struct loaded_module *module, uintptr_t address)
{
    struct cursor cursor = rest_of_module(module, address);
    uint32_t length = cursor_u32(&cursor);
    return cursor_part(&cursor, length);
}

/* The address of the last FDE for code at or before `pc`, or 0. Linkers write the index in one form only. */
static uintptr_t find_description(const struct loaded_module *module, uintptr_t pc, uintptr_t *function)
{
    uintptr_t index = (uintptr_t)module->frame_index;
    struct cursor cursor = rest_of_module(module, index);
    if (cursor_u32(&cursor) != 0x3b031b01)
        return 0;
    cursor_bytes(&cursor, 4);
    size_t count = cursor_u32(&cursor);
    const struct {
        int32_t function, description;
    } *rows = (const void *)cursor_bytes(&cursor, count * sizeof *rows);
    if (!rows || !count)
        return 0;
    for (; count > 1; count -= count / 2)
        if (rows[count / 2].function <= (intptr_t)(pc - index))
            rows += count / 2;
    *function = index + (uintptr_t)rows->function;
    return index + (uintptr_t)rows->description;
}

/* Leaves the cursor at the CIE's instructions. */
static bool read_common_part(struct cursor *cie, struct interpreter *state)
{
    if (cursor_u32(cie) != 0 || cursor_u8(cie) > 3)
        return false;
    const char *letters = cursor_string(cie);
    state->code_factor = cursor_varint(cie);
    state->data_factor = read_signed(cie);
    state->return_register = cursor_varint(cie);
    state->pointer_size = sizeof(void *);
    state->augmented = *letters == 'z';
    if (!state->augmented)
        return !*letters;
    struct cursor data = cursor_part(cie, cursor_varint(cie));
    while (*++letters) {
        if (*letters == 'R')
            state->pointer_size = encoded_size(cursor_u8(&data));
        else if (*letters == 'P')
            cursor_bytes(&data, encoded_size(cursor_u8(&data)));
        else if (*letters == 'L')
            cursor_bytes(&data, 1);
        else if (*letters != 'B' && *letters != 'G')
            return false; /* such as 'S', a signal frame */
    }
    return !data.overrun;
}

static void set_rule(struct interpreter *state, uint64_t number, int64_t saved_at)
{
    if (number == state->return_register)
        state->rules.return_at = saved_at;
    else if (number == FP_REGISTER)
        state->rules.fp_at = saved_at;
}

static void restore_rule(struct interpreter *state, uint64_t number)
{
    set_rule(state, number, number == FP_REGISTER ? state->initial.fp_at : state->initial.return_at);
}

static int64_t scaled(const struct interpreter *state, int64_t factored)
{
    return (int64_t)((uint64_t)factored * (uint64_t)state->data_factor);
}

/* The operations whose first operand is a register. */
static bool apply_to_register(struct interpreter *state, uint8_t operation, uint64_t number,
                              struct cursor *code)
{
    switch (operation) {
    case OFFSET:
    case OFFSET_EXTENDED:
        set_rule(state, number, scaled(state, (int64_t)cursor_varint(code)));
        return true;
    case OFFSET_EXTENDED_SF:
        set_rule(state, number, scaled(state, read_signed(code)));
        return true;
    case RESTORE:
    case RESTORE_EXTENDED:
        restore_rule(state, number);
        return true;
    case SAME_VALUE:
        set_rule(state, number, UNCHANGED);
        return true;
    case EXPRESSION:
    case VAL_EXPRESSION:
    case REGISTER: {
        uint64_t operand = cursor_varint(code);
        cursor_bytes(code, operation == REGISTER ? 0 : operand);
    }
        __attribute__((fallthrough));
    case UNDEFINED:
        set_rule(state, number, UNKNOWN);
        return true;
    case DEF_CFA:
    case DEF_CFA_SF:
        state->rules.offset =
            operation == DEF_CFA ? (int64_t)cursor_varint(code) : scaled(state, read_signed(code));
        __attribute__((fallthrough));
    case DEF_CFA_REGISTER:
        state->rules.base_register = number;
        return true;
    default:
        return false;
    }
}

static bool apply(struct interpreter *state, uint8_t operation, struct cursor *code)
{
    switch (operation >= ADVANCE_LOC ? operation & 0xc0 : operation) {
    case ADVANCE_LOC:
        state->location += (operation & 0x3f) * state->code_factor;
        return true;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        state->location += cursor_number(code, (size_t)1 << (operation - ADVANCE_LOC1)) * state->code_factor;
        return true;
    case OFFSET:
    case RESTORE:
        return apply_to_register(state, operation & 0xc0, operation & 0x3f, code);
    case REMEMBER_STATE:
        if (state->depth == COUNT_OF(state->remembered))
            return false;
        state->remembered[state->depth++] = state->rules;
        return true;
    case RESTORE_STATE:
        if (!state->depth)
            return false;
        state->rules = state->remembered[--state->depth];
        return true;
    case DEF_CFA_OFFSET:
        state->rules.offset = (int64_t)cursor_varint(code);
        return true;
    case DEF_CFA_OFFSET_SF:
        state->rules.offset = scaled(state, read_signed(code));
        return true;
    case DEF_CFA_EXPRESSION:
        cursor_bytes(code, cursor_varint(code));
        state->rules.base_register = UINT64_MAX;
        return true;
    case GNU_ARGS_SIZE:
        cursor_varint(code);
        return true;
    case NOP:
    case NEGATE_RA_STATE: /* every return address is stripped of its signature anyway */
        return true;
    default:
        return apply_to_register(state, operation, cursor_varint(code), code);
    }
}

static bool interpret(struct interpreter *state, struct cursor *code)
{
    while (code->left && state->location <= state->wanted)
        if (!apply(state, cursor_u8(code), code))
            return false;
    return !code->overrun;
}

static bool find_rules(uintptr_t pc, struct rules *rules)
{
    struct loaded_module module;
    uintptr_t function = 0;
    if (!module_find(pc, &module))
        return false;
    struct cursor fde = entry_at(&module, find_description(&module, pc, &function));
    uintptr_t link = (uintptr_t)fde.at;
    struct cursor cie = entry_at(&module, link - cursor_u32(&fde));
    struct interpreter state = {.wanted = pc - function};
    if (!read_common_part(&cie, &state) || !interpret(&state, &cie))
        return false;
    cursor_bytes(&fde, state.pointer_size);
    if (state.wanted >= cursor_number(&fde, state.pointer_size))
        return false;
    if (state.augmented)
        cursor_bytes(&fde, cursor_varint(&fde));
    state.initial = state.rules;
    bool understood = interpret(&state, &fde);
    *rules = state.rules;
    return understood;
}

static bool fits_step(int64_t saved_at, int64_t frame_size)
{
    return saved_at % 8 == 0 && saved_at <= 0 && saved_at >= -frame_size && saved_at / 8 >= INT16_MIN;
}

struct step cfi_step(uintptr_t return_address)
{
    /* The call may be its function's last instruction. */
    struct rules rules;
    if (!find_rules(return_address - 1, &rules) || rules.offset != (uint32_t)rules.offset ||
        rules.offset % 8 || (rules.base_register != SP_REGISTER && rules.base_register != FP_REGISTER) ||
        rules.return_at == UNCHANGED || !fits_step(rules.return_at, rules.offset) ||
        !fits_step(rules.fp_at, rules.offset))
        return (struct step){.base = BASE_NONE};
    return (struct step){.base = rules.base_register == SP_REGISTER ? BASE_SP : BASE_FP,
                         .offset = (uint32_t)rules.offset,
                         .return_at = (int16_t)(rules.return_at / 8),
                         .fp_at = (int16_t)(rules.fp_at / 8)};
}
