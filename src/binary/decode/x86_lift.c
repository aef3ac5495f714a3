/* What an x86-64 instruction does to memory and registers. Zydis lists all that it writes; only the
 * arithmetic that compilers use for addresses is spelled out. */
#include "binary/decode/x86.h"

#include <Zydis/Zydis.h>

struct x86_instruction {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t next;
};

/* DWARF's number for the general register that holds `name`, or PSEUDO_UNKNOWN. */
static uint8_t enclosing(ZydisRegister name)
{
    ZydisRegister full = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool general = full >= ZYDIS_REGISTER_RAX && full <= ZYDIS_REGISTER_R15;
    return general ? x86_register(full - ZYDIS_REGISTER_RAX) : PSEUDO_UNKNOWN;
}

static struct scaled read_register(ZydisRegister name, int64_t factor)
{
    if (name == ZYDIS_REGISTER_NONE)
        return (struct scaled){0};
    bool high_byte = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
    return (struct scaled){.source = high_byte ? PSEUDO_UNKNOWN : enclosing(name),
                           .bits = (uint8_t)MIN(ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name), 64),
                           .factor = factor};
}

static struct formula address_of(const struct x86_instruction *decoded, const ZydisDecodedOperand *operand)
{
    if (operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP)
        return offset_from(PSEUDO_BIAS, (int64_t)(decoded->next + (uint64_t)operand->mem.disp.value));
    return (struct formula){.base = read_register(operand->mem.base, 1),
                            .index = read_register(operand->mem.index, MAX(operand->mem.scale, 1)),
                            .constant = operand->mem.disp.value};
}

static struct formula value_of(const ZydisDecodedOperand *operand)
{
    switch (operand->type) {
    case ZYDIS_OPERAND_TYPE_REGISTER:
        return (struct formula){.base = read_register(operand->reg.value, 1)};
    case ZYDIS_OPERAND_TYPE_IMMEDIATE:
        return (struct formula){.constant = operand->imm.value.s};
    default:
        return (struct formula){.base = {PSEUDO_MEMORY, (uint8_t)MIN(operand->size, 64), false, 1}};
    }
}

static struct formula signed_value_of(const ZydisDecodedOperand *operand)
{
    struct formula value = value_of(operand);
    value.base.is_signed = true;
    return value;
}

static bool is_cache_hint(const ZydisDecodedInstruction *is)
{
    return is->meta.category == ZYDIS_CATEGORY_PREFETCH || is->meta.category == ZYDIS_CATEGORY_PREFETCHWT1 ||
           is->meta.category == ZYDIS_CATEGORY_CLFLUSHOPT || is->meta.category == ZYDIS_CATEGORY_CLWB ||
           is->meta.category == ZYDIS_CATEGORY_CLDEMOTE || is->mnemonic == ZYDIS_MNEMONIC_CLFLUSH;
}

static bool touches_memory(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           (operand->mem.type == ZYDIS_MEMOP_TYPE_MEM || operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB);
}

/* Where the address is not simply what the operand says. */
static void adjust_address(const struct x86_instruction *decoded, const ZydisDecodedOperand *operand,
                           struct memory_operand *memory)
{
    bool hidden = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    bool on_stack = memory->address.base.factor && memory->address.base.source == X86_RSP;
    if (hidden && (on_stack || decoded->is.mnemonic == ZYDIS_MNEMONIC_LEAVE)) {
        memory->narrow = false;
        memory->address.base.bits = 64;
        memory->address.constant = memory->write ? -memory->size : 0;
    }
    switch (decoded->is.mnemonic) {
    case ZYDIS_MNEMONIC_POP:
        if (!hidden && on_stack)
            memory->address.constant += memory->size;
        break;
    case ZYDIS_MNEMONIC_XLAT:
        memory->address.index = read_register(ZYDIS_REGISTER_AL, 1);
        break;
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS: /* a bit number in a register reaches past the operand */
        if (decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER)
            memory->address.index = (struct scaled){PSEUDO_UNKNOWN, 64, false, memory->size};
        break;
    default:
        break;
    }
}

static struct memory_operand memory_of(const struct x86_instruction *decoded,
                                       const ZydisDecodedOperand *operand)
{
    struct memory_operand memory = {
        .size = (uint16_t)MAX(operand->size / 8, 1),
        .read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .locked =
            decoded->is.attributes & ZYDIS_ATTRIB_HAS_LOCK || decoded->is.mnemonic == ZYDIS_MNEMONIC_XCHG,
        .narrow = decoded->is.address_width == 32,
        .address = address_of(decoded, operand),
    };
    if (operand->mem.segment == ZYDIS_REGISTER_FS)
        memory.origin = whole(PSEUDO_THREAD_POINTER);
    if (operand->mem.segment == ZYDIS_REGISTER_GS)
        memory.origin = whole(PSEUDO_UNKNOWN);
    if (is_cache_hint(&decoded->is)) {
        memory.read = memory.write = false;
        memory.size = 1;
    }
    adjust_address(decoded, operand, &memory);
    return memory;
}

/* Of two memory operands, the named one matters more than the stack, and a string's source comes first. */
static void find_memory(const struct x86_instruction *decoded, struct instruction *instruction)
{
    const ZydisDecodedOperand *chosen = NULL;
    unsigned writes = 0;
    for (unsigned i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (!touches_memory(operand))
            continue;
        if (!chosen || (instruction->string && enclosing(operand->mem.base) == X86_RSI))
            chosen = operand;
        writes += !!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
    }
    if (!chosen)
        return;
    instruction->memory = memory_of(decoded, chosen);
    instruction->writes_elsewhere = writes > instruction->memory.write || (writes && instruction->string) ||
                                    decoded->is.meta.category == ZYDIS_CATEGORY_XSAVE ||
                                    decoded->is.meta.category == ZYDIS_CATEGORY_XSAVEOPT ||
                                    decoded->is.mnemonic == ZYDIS_MNEMONIC_ENTER;
    instruction->copies = instruction->string && writes && instruction->memory.read;
}

static void find_written(const struct x86_instruction *decoded, struct instruction *instruction)
{
    for (unsigned i = 0; i < decoded->is.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        uint8_t number = PSEUDO_UNKNOWN;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            number = enclosing(operand->reg.value);
        else if (instruction->string && touches_memory(operand)) /* Zydis omits these for cmps and scas */
            number = enclosing(operand->mem.base);
        if (number < REGISTER_COUNT)
            instruction->written |= 1u << number;
    }
    const ZydisAccessedFlags *flags = decoded->is.cpu_flags;
    instruction->writes_flags = flags && flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
}

/* Sets the first operand. Writing a part of a register keeps the rest, which is not followed. */
static void assign(const struct x86_instruction *decoded, struct instruction *instruction,
                   enum operation operation, struct formula left, struct formula right)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    uint8_t destination = touches_memory(first) ? PSEUDO_MEMORY
                          : first->size >= 32   ? enclosing(first->reg.value)
                                                : PSEUDO_UNKNOWN;
    if (destination != PSEUDO_UNKNOWN)
        add_effect(instruction,
                   (struct effect){destination, (uint8_t)first->size, operation, left, right, {0}});
}

static void move(const struct x86_instruction *decoded, struct instruction *instruction, struct formula value)
{
    assign(decoded, instruction, OPERATION_ADD, value, (struct formula){0});
}

static void set_flags(const struct x86_instruction *decoded, struct instruction *instruction,
                      enum operation operation, struct formula right)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    add_effect(instruction,
               (struct effect){PSEUDO_FLAGS, (uint8_t)first->size, operation, value_of(first), right, {0}});
    /* Intel's rules. Zen 3 and Zen 5 were not seen to fuse anything that reads memory. */
    const struct memory_operand *memory = &instruction->memory;
    instruction->may_fuse = memory->read && !memory->write && right.base.factor &&
                            memory->address.base.source != PSEUDO_BIAS && operation != OPERATION_OR &&
                            operation != OPERATION_XOR;
}

static void calculate(const struct x86_instruction *decoded, struct instruction *instruction,
                      enum operation operation, struct formula right)
{
    assign(decoded, instruction, operation, value_of(&decoded->operands[0]), right);
    set_flags(decoded, instruction, operation, right);
}

static void shift(const struct x86_instruction *decoded, struct instruction *instruction,
                  enum operation operation)
{
    /* shlx and its like name their source; the others shift in place. */
    const ZydisDecodedOperand *source =
        &decoded->operands[decoded->is.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX];
    struct formula count = value_of(source + 1);
    count.base.bits = source->size == 64 ? 6 : 5;
    count.constant &= source->size == 64 ? 63 : 31;
    assign(decoded, instruction, operation,
           operation == OPERATION_SHIFT_RIGHT_SIGNED ? signed_value_of(source) : value_of(source), count);
}

static bool loads_thread_pointer(const struct memory_operand *memory)
{
    return memory->origin.source == PSEUDO_THREAD_POINTER && memory->size == 8 && !memory->write &&
           !memory->address.base.factor && !memory->address.index.factor && !memory->address.constant;
}

static void find_stack_effects(const struct x86_instruction *decoded, struct instruction *instruction)
{
    const ZydisDecodedOperand *first = &decoded->operands[0];
    int64_t width = decoded->is.operand_width / 8;
    if (decoded->is.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        add_assignment(instruction, X86_RSP, 64, offset_from(X86_RBP, width));
    } else if (decoded->is.mnemonic == ZYDIS_MNEMONIC_PUSH) {
        add_assignment(instruction, X86_RSP, 64, offset_from(X86_RSP, -width));
        if (!touches_memory(first))
            add_assignment(instruction, PSEUDO_MEMORY, decoded->is.operand_width, value_of(first));
    } else if (touches_memory(first) || enclosing(first->reg.value) != X86_RSP) {
        add_assignment(instruction, X86_RSP, 64, offset_from(X86_RSP, width));
    }
}

/* One step upwards: for a repeated instruction, its last. */
static void find_string_effects(const struct x86_instruction *decoded, struct instruction *instruction)
{
    for (unsigned number = X86_RSI; number <= X86_RDI; number++)
        if (instruction->written >> number & 1)
            add_assignment(instruction, number, decoded->is.address_width,
                           offset_from(number, instruction->memory.size));
}

static void find_effects(const struct x86_instruction *decoded, struct instruction *instruction)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    struct formula second = loads_thread_pointer(&instruction->memory) ? offset_from(PSEUDO_THREAD_POINTER, 0)
                                                                       : value_of(&operands[1]);
    unsigned named = decoded->is.operand_count_visible;
    switch (decoded->is.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return move(decoded, instruction, second);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_CWDE:
        return move(decoded, instruction, signed_value_of(&operands[1]));
    case ZYDIS_MNEMONIC_LEA:
        if (decoded->is.address_width == 64 || operands[0].size == 32)
            move(decoded, instruction, address_of(decoded, &operands[1]));
        return;
    case ZYDIS_MNEMONIC_ADD:
        return calculate(decoded, instruction, OPERATION_ADD, second);
    case ZYDIS_MNEMONIC_SUB:
        return calculate(decoded, instruction, OPERATION_SUBTRACT, second);
    case ZYDIS_MNEMONIC_INC:
        return calculate(decoded, instruction, OPERATION_ADD, (struct formula){.constant = 1});
    case ZYDIS_MNEMONIC_DEC:
        return calculate(decoded, instruction, OPERATION_ADD, (struct formula){.constant = -1});
    case ZYDIS_MNEMONIC_AND:
        return calculate(decoded, instruction, OPERATION_AND, second);
    case ZYDIS_MNEMONIC_OR:
        return calculate(decoded, instruction, OPERATION_OR, second);
    case ZYDIS_MNEMONIC_XOR:
        return calculate(decoded, instruction, OPERATION_XOR, second);
    case ZYDIS_MNEMONIC_CMP:
        return set_flags(decoded, instruction, OPERATION_SUBTRACT, second);
    case ZYDIS_MNEMONIC_TEST:
        return set_flags(decoded, instruction, OPERATION_AND, second);
    case ZYDIS_MNEMONIC_NEG:
        return assign(decoded, instruction, OPERATION_SUBTRACT, (struct formula){0}, value_of(operands));
    case ZYDIS_MNEMONIC_NOT:
        return assign(decoded, instruction, OPERATION_SUBTRACT, (struct formula){.constant = -1},
                      value_of(operands));
    case ZYDIS_MNEMONIC_IMUL:
        if (named > 1)
            assign(decoded, instruction, OPERATION_MULTIPLY, value_of(&operands[named - 2]),
                   value_of(&operands[named - 1]));
        return;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHLX:
        return shift(decoded, instruction, OPERATION_SHIFT_LEFT);
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SHRX:
        return shift(decoded, instruction, OPERATION_SHIFT_RIGHT);
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_SARX:
        return shift(decoded, instruction, OPERATION_SHIFT_RIGHT_SIGNED);
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_LEAVE:
        return find_stack_effects(decoded, instruction);
    default:
        if (instruction->string)
            find_string_effects(decoded, instruction);
    }
}

bool x86_lift(struct code code, size_t at, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct x86_instruction decoded = {0};
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code.bytes + at, code.size - at, &decoded.is, decoded.operands)))
        return false;
    decoded.next = code.start + at + decoded.is.length;

    *instruction = (struct instruction){.string = decoded.is.meta.category == ZYDIS_CATEGORY_STRINGOP};
    if (decoded.is.mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    instruction->repeated =
        instruction->string &&
        decoded.is.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    find_memory(&decoded, instruction);
    find_written(&decoded, instruction);
    find_effects(&decoded, instruction);
    return true;
}
