#include "binary/expression.h"

#include <dwarf.h>

enum { STACK_MAX = 16, X86_INSTRUCTION_POINTER = 16 };

struct evaluation {
    const struct activation *activation;
    uint64_t stack[STACK_MAX];
    size_t depth;
    bool failed;
    bool is_value; /* the top of the stack is the thing itself, not its address */
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == STACK_MAX)
        evaluation->failed = true;
    else
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t pop(struct evaluation *evaluation)
{
    evaluation->failed |= !evaluation->depth;
    return evaluation->depth ? evaluation->stack[--evaluation->depth] : 0;
}

static void push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct thread_state *state = evaluation->activation->state;
    if (number < COUNT_OF(state->registers) && state->known >> number & 1)
        push(evaluation, state->registers[number] + offset);
    else
        evaluation->failed = true;
}

static bool read_word(const struct activation *activation, uint64_t address, uint64_t *value)
{
    if (activation->read)
        return activation->read(activation->memory, address, value);
    return thread_state_read(activation->state, address, sizeof *value, value);
}

static void apply_to_pair(struct evaluation *evaluation, uint8_t operation)
{
    uint64_t right = pop(evaluation), left = pop(evaluation);
    switch (operation) {
    case DW_OP_plus:
        return push(evaluation, left + right);
    case DW_OP_minus:
        return push(evaluation, left - right);
    case DW_OP_mul:
        return push(evaluation, left * right);
    case DW_OP_and:
        return push(evaluation, left & right);
    case DW_OP_or:
        return push(evaluation, left | right);
    case DW_OP_shl:
        return push(evaluation, right < 64 ? left << right : 0);
    case DW_OP_shr:
        return push(evaluation, right < 64 ? left >> right : 0);
    case DW_OP_ge:
        return push(evaluation, (int64_t)left >= (int64_t)right);
    default:
        evaluation->failed = true;
    }
}

static void apply(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    const struct activation *activation = evaluation->activation;
    uint64_t value = 0;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(evaluation, operation->atom - (unsigned)DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(evaluation, operation->number);
    case DW_OP_reg0 ... DW_OP_reg31:
        evaluation->is_value = true;
        return push_register(evaluation, operation->atom - (unsigned)DW_OP_reg0, 0);
    case DW_OP_regx:
        evaluation->is_value = true;
        return push_register(evaluation, operation->number, 0);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(evaluation, operation->atom - (unsigned)DW_OP_breg0, operation->number);
    case DW_OP_bregx:
        return push_register(evaluation, operation->number, operation->number2);
    case DW_OP_fbreg:
        evaluation->failed |= !activation->has_frame_base;
        return push(evaluation, activation->frame_base + operation->number);
    case DW_OP_call_frame_cfa:
        evaluation->failed |= !activation->has_frame_address;
        return push(evaluation, activation->frame_address);
    case DW_OP_plus_uconst:
        return push(evaluation, pop(evaluation) + operation->number);
    case DW_OP_deref:
        value = pop(evaluation);
        evaluation->failed |= !read_word(activation, value, &value);
        return push(evaluation, value);
    case DW_OP_stack_value:
        evaluation->is_value = true;
        return;
    default:
        return apply_to_pair(evaluation, operation->atom);
    }
}

static bool evaluate(const struct activation *activation, struct expression expression, uint64_t *result,
                     bool *is_value)
{
    struct evaluation evaluation = {.activation = activation};
    for (size_t i = 0; i < expression.count && !evaluation.failed; i++)
        apply(&evaluation, &expression.operations[i]);
    *result = pop(&evaluation);
    *is_value = evaluation.is_value;
    return !evaluation.failed;
}

void activation_apply_rules(struct activation *activation, Dwarf_Frame *rules)
{
    struct expression rule;
    if (!rules || dwarf_frame_cfa(rules, &rule.operations, &rule.count) != 0)
        return;
    /* The rule for x86's PLT reads the low bits of the instruction pointer, which loading leaves alone. */
    struct thread_state state = *activation->state;
    if (dwarf_frame_info(rules, NULL, NULL, NULL) == X86_INSTRUCTION_POINTER) {
        state.registers[X86_INSTRUCTION_POINTER] = activation->ip;
        state.known |= 1u << X86_INSTRUCTION_POINTER;
    }
    struct activation with_ip = *activation;
    with_ip.state = &state;
    bool is_value;
    activation->has_frame_address = evaluate(&with_ip, rule, &activation->frame_address, &is_value);
}

void activation_enter(struct activation *activation, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    struct expression base;
    bool is_value;
    activation->has_frame_base =
        dwarf_getlocation_addr(dwarf_attr(function, DW_AT_frame_base, &attribute), activation->ip,
                               &base.operations, &base.count, 1) == 1 &&
        evaluate(activation, base, &activation->frame_base, &is_value);
}

bool location_address(const struct activation *activation, struct expression location, uint64_t *address)
{
    bool is_value;
    return evaluate(activation, location, address, &is_value) && !is_value;
}

bool location_read(const struct activation *activation, struct expression location, uint64_t offset,
                   uint64_t *value)
{
    struct expression piece = {location.operations, 0};
    for (size_t i = 0; i < location.count; i++) {
        const Dwarf_Op *operation = &location.operations[i];
        if (operation->atom != DW_OP_piece) {
            piece.count++;
        } else if (offset >= operation->number) {
            offset -= operation->number;
            piece = (struct expression){location.operations + i + 1, 0};
        } else if (operation->number - offset < sizeof *value) {
            return false;
        } else {
            break;
        }
    }
    bool is_value;
    if (!evaluate(activation, piece, value, &is_value))
        return false;
    return is_value ? offset == 0 : read_word(activation, *value + offset, value);
}
