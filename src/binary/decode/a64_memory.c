/* A64 loads, stores and atomics. */
#include "binary/decode/a64.h"

enum indexing { INDEX_OFFSET, INDEX_AFTER, INDEX_BEFORE = 3 };

static void set_access(uint32_t word, struct instruction *instruction, unsigned size, bool loads)
{
    instruction->memory = (struct memory_operand){
        .size = (uint16_t)size, .read = loads, .write = !loads, .address = offset_from(field(word, 9, 5), 0)};
}

static void set_atomic(uint32_t word, struct instruction *instruction, unsigned size)
{
    set_access(word, instruction, size, true);
    instruction->memory.write = instruction->memory.locked = true;
}

static void make_prefetch(struct memory_operand *memory)
{
    memory->size = 1;
    memory->read = memory->write = false;
}

static void apply_offset(uint32_t word, struct instruction *instruction, int64_t offset, unsigned indexing)
{
    unsigned base = field(word, 9, 5);
    if (indexing != INDEX_AFTER)
        instruction->memory.address.constant = offset;
    if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
        add_assignment(instruction, base, 64, offset_from(base, offset));
}

/* One register, with the usual size and opc fields. Returns the logarithm of the size that scales offsets. */
static unsigned transfer_register(uint32_t word, struct instruction *instruction)
{
    unsigned scale = field(word, 31, 30), opc = field(word, 23, 22), number = field(word, 4, 0);
    if (bit(word, 26)) {
        scale = opc & 2 ? 4 : scale;
        set_access(word, instruction, 1u << scale, opc & 1);
        return scale;
    }
    set_access(word, instruction, 1u << scale, opc);
    if (scale == 3 && opc == 2)
        make_prefetch(&instruction->memory);
    else if (!opc)
        add_assignment(instruction, PSEUDO_MEMORY, 8u << scale,
                       (struct formula){.base = a64_read(number, 64, false, 0)});
    else if (number != A64_ZERO)
        add_assignment(instruction, number, opc == 3 ? 32 : 64,
                       (struct formula){.base = {PSEUDO_MEMORY, (uint8_t)(8u << scale), opc >= 2, 1}});
    return scale;
}

static bool lift_atomic(uint32_t word, struct instruction *instruction)
{
    unsigned size = 1u << field(word, 31, 30), operation = field(word, 15, 12);
    if (operation == 12) /* ldapr */
        set_access(word, instruction, size, true);
    else
        set_atomic(word, instruction, size);
    a64_overwrite(instruction, field(word, 4, 0));
    return !bit(word, 26) && (operation <= 8 || operation == 12);
}

static bool lift_single(uint32_t word, struct instruction *instruction)
{
    unsigned form = field(word, 11, 10);
    if (!bit(word, 24) && bit(word, 21) && form != 2) /* the others here authenticate their base first */
        return form == 0 && lift_atomic(word, instruction);
    unsigned scale = transfer_register(word, instruction);
    if (bit(word, 24))
        apply_offset(word, instruction, field(word, 21, 10) << scale, INDEX_OFFSET);
    else if (bit(word, 21))
        instruction->memory.address.index = a64_extended_register(word, bit(word, 12) ? scale : 0);
    else
        apply_offset(word, instruction, signed_field(word, 20, 12), form);
    return true;
}

static bool lift_pair(uint32_t word, struct instruction *instruction)
{
    unsigned opc = field(word, 31, 30), size = 4u << (bit(word, 26) ? opc : opc / 2);
    bool loads = bit(word, 22), general = !bit(word, 26);
    set_access(word, instruction, 2 * size, loads);
    apply_offset(word, instruction, signed_field(word, 21, 15) * size, field(word, 24, 23));
    if (loads && general) {
        a64_overwrite(instruction, field(word, 4, 0));
        a64_overwrite(instruction, field(word, 14, 10));
    }
    return opc != 3 && !(general && opc == 1 && !loads); /* stgp is a tag store */
}

static bool lift_literal(uint32_t word, uint64_t ip, struct instruction *instruction)
{
    unsigned opc = field(word, 31, 30);
    set_access(word, instruction, 4u << (bit(word, 26) ? opc : opc & 1), true);
    instruction->memory.address =
        offset_from(PSEUDO_BIAS, (int64_t)(ip + (uint64_t)signed_field(word, 23, 5) * 4));
    if (opc == 3)
        make_prefetch(&instruction->memory);
    else if (!bit(word, 26))
        a64_overwrite(instruction, field(word, 4, 0));
    return true;
}

/* Exclusives, acquiring loads and releasing stores, and compare-and-swap. */
static bool lift_ordered(uint32_t word, struct instruction *instruction)
{
    unsigned size = 1u << field(word, 31, 30), status = field(word, 20, 16);
    bool exclusive = !bit(word, 23), loads = bit(word, 22), pair = exclusive && bit(word, 21);
    if (bit(word, 21) && !(pair && bit(word, 31))) {
        set_atomic(word, instruction, pair ? 8 * size : size);
        a64_overwrite(instruction, status);
        a64_overwrite(instruction, status + pair);
        return true;
    }
    set_access(word, instruction, pair ? 2 * size : size, loads);
    instruction->memory.locked = exclusive;
    if (loads || exclusive)
        a64_overwrite(instruction, loads ? field(word, 4, 0) : status);
    if (loads && pair)
        a64_overwrite(instruction, field(word, 14, 10));
    return true;
}

/* ld1 to ld4 and their stores. 0 for an encoding that is not allocated. */
static unsigned structure_size(uint32_t word)
{
    static const uint8_t registers[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    if (!bit(word, 24))
        return registers[field(word, 15, 12)] * (bit(word, 30) ? 16u : 8u);
    unsigned lanes = (field(word, 13, 13) << 1 | field(word, 21, 21)) + 1, scale = field(word, 15, 14);
    return lanes << (scale == 3 ? field(word, 11, 10) : scale == 2 ? 2 + field(word, 10, 10) : scale);
}

static bool lift_structure(uint32_t word, struct instruction *instruction)
{
    unsigned size = structure_size(word), base = field(word, 9, 5), step = field(word, 20, 16);
    set_access(word, instruction, size, bit(word, 22));
    if (bit(word, 23))
        add_assignment(
            instruction, base, 64,
            (struct formula){whole(base), a64_read(step, 64, false, 0), step == A64_ZERO ? size : 0});
    return size;
}

bool a64_lift_load_store(uint32_t word, uint64_t ip, struct instruction *instruction)
{
    if (matches(word, 0x3a000000, 0x38000000))
        return lift_single(word, instruction);
    if (matches(word, 0x3a000000, 0x28000000))
        return lift_pair(word, instruction);
    if (matches(word, 0x3b000000, 0x18000000))
        return lift_literal(word, ip, instruction);
    if (matches(word, 0x3f000000, 0x08000000))
        return lift_ordered(word, instruction);
    if (matches(word, 0xbe000000, 0x0c000000))
        return lift_structure(word, instruction);
    if (!matches(word, 0x3f200c00, 0x19000000)) /* ldapur and stlur */
        return false;
    transfer_register(word, instruction);
    apply_offset(word, instruction, signed_field(word, 20, 12), INDEX_OFFSET);
    return true;
}

enum { SVE_GATHER_32 = 4, SVE_CONTIGUOUS, SVE_GATHER_64, SVE_STORE };

static bool sve_base_is_vector(uint32_t word)
{
    unsigned group = field(word, 31, 29), form = field(word, 15, 13);
    if (group == SVE_STORE)
        return form == 1 || (form == 5 && bit(word, 22));
    bool scalar_prefetch = group == SVE_GATHER_32 && form == 6 && !bit(word, 21);
    return group != SVE_CONTIGUOUS && bit(word, 15) && !bit(word, 22) && !scalar_prefetch;
}

static bool sve_is_prefetch(uint32_t word)
{
    if (field(word, 31, 29) == SVE_GATHER_32)
        return matches(word, 0x01a08000, 0x00200000) || matches(word, 0x01c08000, 0x01c00000) ||
               matches(word, 0x0060c000, 0x0000c000);
    return field(word, 31, 29) == SVE_GATHER_64 &&
           (matches(word, 0x01a08000, 0x00200000) || matches(word, 0x01e08000, 0x00608000) ||
            matches(word, 0x0060e000, 0x0000e000));
}

/* Offsets that count in vectors stay unknown, since a sample does not give the vector length. The size is
 * that of the shortest vector. */
void a64_lift_sve_memory(uint32_t word, struct instruction *instruction)
{
    set_access(word, instruction, 16, field(word, 31, 29) != SVE_STORE);
    instruction->writes_elsewhere = instruction->memory.write;
    struct formula *address = &instruction->memory.address;
    unsigned element = field(word, 24, 23), index = field(word, 20, 16);
    if (matches(word, 0xfe00c000, 0xa4004000)) /* ld1, where sign-extending forms count sizes downwards */
        address->index = a64_read(index, 64, false, element <= field(word, 22, 21) ? element : 3 - element);
    else if (matches(word, 0xfe00e000, 0xe4004000) && field(word, 24, 22) != 6) /* st1, but not str */
        address->index = a64_read(index, 64, false, element);
    else if (!matches(word, 0xfe0fe000, 0xa400a000) && !matches(word, 0xfe1fe000, 0xe400e000))
        address->index = (struct scaled){PSEUDO_UNKNOWN, 64, false, 2};
    if (sve_base_is_vector(word))
        address->base = whole(PSEUDO_UNKNOWN);
    if (sve_is_prefetch(word))
        make_prefetch(&instruction->memory);
}
