/* What A64 instructions do to the general registers. One that is not spelled out loses its destination. */
#include "binary/decode/a64.h"

static unsigned width_of(uint32_t word)
{
    return bit(word, 31) ? 64 : 32;
}

static struct formula constant(uint64_t value)
{
    return (struct formula){.constant = (int64_t)value};
}

/* The register whose number is at bit `low`, where 31 means zero. */
static struct formula operand(uint32_t word, unsigned low, unsigned bits, bool is_signed)
{
    return (struct formula){.base = a64_read(field(word, low + 4, low), bits, is_signed, 0)};
}

static void assign(uint32_t word, struct instruction *instruction, bool may_be_stack, struct effect effect)
{
    effect.destination = (uint8_t)field(word, 4, 0);
    effect.bits = (uint8_t)width_of(word);
    if (effect.destination != A64_ZERO || may_be_stack)
        add_effect(instruction, effect);
}

static struct effect effect_of(enum operation operation, struct formula left, struct formula right)
{
    return (struct effect){.operation = operation, .left = left, .right = right};
}

static enum operation add_or_subtract(uint32_t word)
{
    return bit(word, 30) ? OPERATION_SUBTRACT : OPERATION_ADD;
}

static enum operation logical_operation(uint32_t word)
{
    static const enum operation operations[] = {OPERATION_AND, OPERATION_OR, OPERATION_XOR, OPERATION_AND};
    return operations[field(word, 30, 29)];
}

/* A run of ones, rotated within an element that repeats. */
static uint64_t logical_immediate(uint32_t word)
{
    unsigned selector = field(word, 22, 22) << 6 | (~field(word, 15, 10) & 0x3f);
    unsigned element = 1u << (31 - __builtin_clz(selector | 1));
    unsigned ones = (field(word, 15, 10) & (element - 1)) + 1, rotation = field(word, 21, 16) & (element - 1);
    uint64_t value = extend(UINT64_MAX, ones, false);
    if (rotation)
        value = extend(value >> rotation | value << (element - rotation), element, false);
    for (; element < 64; element *= 2)
        value |= value << element;
    return extend(value, width_of(word), false);
}

static void lift_move_wide(uint32_t word, struct instruction *instruction)
{
    unsigned shift = field(word, 22, 21) * 16, kind = field(word, 30, 29);
    uint64_t value = (uint64_t)field(word, 20, 5) << shift;
    if (kind == 0 || kind == 2)
        assign(word, instruction, false, (struct effect){.left = constant(kind ? value : ~value)});
}

/* sbfm and ubfm: shifts and extensions. */
static void lift_bitfield(uint32_t word, struct instruction *instruction)
{
    unsigned rotation = field(word, 21, 16), top = field(word, 15, 10);
    bool is_signed = !bit(word, 30);
    if (bit(word, 29) || MAX(rotation, top) >= width_of(word))
        return;
    struct formula source = operand(word, 5, top + 1, is_signed);
    enum operation right = is_signed ? OPERATION_SHIFT_RIGHT_SIGNED : OPERATION_SHIFT_RIGHT;
    assign(word, instruction, false,
           top < rotation ? effect_of(OPERATION_SHIFT_LEFT, source, constant(width_of(word) - rotation))
                          : effect_of(rotation ? right : OPERATION_ADD, source, constant(rotation)));
}

static void lift_with_immediate(uint32_t word, uint64_t ip, struct instruction *instruction)
{
    unsigned destination = field(word, 4, 0);
    a64_overwrite(instruction, destination);
    switch (field(word, 25, 23)) {
    case 0:
    case 1:
        if (destination != A64_ZERO)
            add_assignment(instruction, destination, 64,
                           offset_from(PSEUDO_BIAS, (int64_t)a64_relative_address(word, ip)));
        return;
    case 2:
        return assign(word, instruction, !bit(word, 29),
                      effect_of(add_or_subtract(word), offset_from(field(word, 9, 5), 0),
                                constant(field(word, 21, 10) << (bit(word, 22) ? 12 : 0))));
    case 3: /* tags */
        instruction->written |= 1u << destination;
        return;
    case 4:
        return assign(word, instruction, field(word, 30, 29) != 3,
                      effect_of(logical_operation(word), operand(word, 5, 64, false),
                                constant(logical_immediate(word))));
    case 5:
        return lift_move_wide(word, instruction);
    case 6:
        return lift_bitfield(word, instruction);
    default:
        return;
    }
}

static void lift_shifted_register(uint32_t word, struct instruction *instruction)
{
    struct formula left = operand(word, 5, 64, false);
    struct formula right = {.base = a64_read(field(word, 20, 16), 64, false, field(word, 15, 10))};
    unsigned shift_kind = field(word, 23, 22);
    bool adds = bit(word, 24), moves = !adds && logical_operation(word) == OPERATION_OR && !left.base.factor;
    if (shift_kind == 0 && !bit(word, 21)) {
        enum operation operation = adds    ? add_or_subtract(word)
                                   : moves ? OPERATION_ADD
                                           : logical_operation(word);
        assign(word, instruction, false, effect_of(operation, left, right));
    } else if (adds && !bit(word, 30) && shift_kind < 3) {
        bool is_signed = shift_kind == 2;
        struct effect effect =
            effect_of(is_signed ? OPERATION_SHIFT_RIGHT_SIGNED : OPERATION_SHIFT_RIGHT,
                      operand(word, 16, width_of(word), is_signed), constant(field(word, 15, 10)));
        effect.addend = left.base;
        assign(word, instruction, false, effect);
    }
}

/* madd, smaddl and umaddl. */
static void lift_multiply_add(uint32_t word, struct instruction *instruction)
{
    unsigned bits = bit(word, 21) ? 32 : 64;
    struct effect effect = effect_of(OPERATION_MULTIPLY, operand(word, 5, bits, !bit(word, 23)),
                                     operand(word, 16, bits, !bit(word, 23)));
    effect.addend = operand(word, 10, 64, false).base;
    assign(word, instruction, false, effect);
}

static void lift_with_registers(uint32_t word, struct instruction *instruction)
{
    if (matches(word, 0x1fe00000, 0x1a400000)) /* conditional compares have no destination */
        return;
    a64_overwrite(instruction, field(word, 4, 0));
    if (matches(word, 0x1f200000, 0x0b200000))
        assign(word, instruction, !bit(word, 29),
               effect_of(add_or_subtract(word), offset_from(field(word, 9, 5), 0),
                         (struct formula){.base = a64_extended_register(word, field(word, 12, 10))}));
    else if (!bit(word, 28))
        lift_shifted_register(word, instruction);
    else if (matches(word, 0x7fe08000, 0x1b000000) || matches(word, 0xff608000, 0x9b200000))
        lift_multiply_add(word, instruction);
    else if (matches(word, 0xffe0fc00, 0x9ac01000)) /* irg may set the stack pointer */
        instruction->written |= 1u << field(word, 4, 0);
}

static void lift_system(uint32_t word, struct instruction *instruction)
{
    unsigned number = field(word, 4, 0);
    if (matches(word, 0xffffffe0, 0xd53bd040) && number != A64_ZERO) { /* mrs tpidr_el0 */
        add_assignment(instruction, number, 64, offset_from(PSEUDO_THREAD_POINTER, 0));
    } else if (matches(word, 0xffe00000, 0xd5200000)) {
        a64_overwrite(instruction, number);
    } else if (matches(word, 0xffffffe0, 0xd50b7420)) { /* dc zva clears a block, of 64 bytes on most cores */
        instruction->memory =
            (struct memory_operand){.size = 64, .write = true, .address = operand(word, 0, 64, false)};
        instruction->writes_elsewhere = true;
    } else if (matches(word, 0xfffff01f, 0xd503201f) && field(word, 11, 5) >= 7) {
        /* Among the hints are those that sign and check pointers. */
        instruction->written = 1u << 16 | 1u << 17 | 1u << A64_LINK;
    }
}

static bool simd_writes_general_register(uint32_t word)
{
    bool converts = matches(word, 0x5f20fc00, 0x1e200000) || matches(word, 0x5f200000, 0x1e000000);
    bool from_general = field(word, 18, 17) == 1 || field(word, 18, 16) == 7;
    return converts ? !from_general : matches(word, 0xbfe0ec00, 0x0e002c00);
}

bool a64_lift(struct code code, size_t at, struct instruction *instruction)
{
    uint32_t word = a64_word(code, at);
    uint64_t ip = code.start + at;
    *instruction = (struct instruction){0};
    if (matches(word, 0x0a000000, 0x08000000))
        return a64_lift_load_store(word, ip, instruction);
    if (matches(word, 0x1c000000, 0x10000000))
        lift_with_immediate(word, ip, instruction);
    else if (matches(word, 0x1c000000, 0x14000000))
        lift_system(word, instruction);
    else if (matches(word, 0x0e000000, 0x0a000000))
        lift_with_registers(word, instruction);
    else if (matches(word, 0x9e000000, 0x84000000))
        a64_lift_sve_memory(word, instruction);
    else if (matches(word, 0x9e000000, 0x04000000)) /* some SVE arithmetic sets a general register, or sp */
        instruction->written = 1u << field(word, 4, 0);
    else if (!matches(word, 0x0e000000, 0x0e000000))
        return false;
    else if (simd_writes_general_register(word))
        a64_overwrite(instruction, field(word, 4, 0));
    return true;
}
