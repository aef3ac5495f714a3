#include "binary/decode/symbolic.h"

bool sum_add(struct sum *sum, const struct sum *other, uint64_t factor)
{
    struct sum total = {.constant = sum->constant + other->constant * factor};
    for (unsigned i = 0, j = 0; i < sum->count || j < other->count;) {
        unsigned mine = i < sum->count ? sum->atoms[i] : ATOM_LIMIT;
        unsigned theirs = j < other->count ? other->atoms[j] : ATOM_LIMIT;
        uint64_t combined = mine <= theirs ? sum->factors[i++] : 0;
        if (theirs <= mine)
            combined += other->factors[j++] * factor;
        if (!combined)
            continue;
        if (total.count == SUM_TERMS)
            return false;
        total.atoms[total.count] = (uint16_t)MIN(mine, theirs);
        total.factors[total.count++] = combined;
    }
    *sum = total;
    return true;
}

bool sum_same_terms(const struct sum *a, const struct sum *b)
{
    if (a->count != b->count)
        return false;
    for (unsigned i = 0; i < a->count; i++)
        if (a->atoms[i] != b->atoms[i] || a->factors[i] != b->factors[i])
            return false;
    return true;
}

static bool sum_equal(const struct sum *a, const struct sum *b)
{
    return a->constant == b->constant && sum_same_terms(a, b);
}

struct sum symbolic_new_atom(struct symbolic *machine, const struct atom *atom)
{
    if (machine->atom_count == ATOM_LIMIT) {
        machine->exhausted = true;
        return (struct sum){0};
    }
    machine->atoms[machine->atom_count] = *atom;
    return sum_of_atom(machine->atom_count++);
}

static struct sum unknown(struct symbolic *machine)
{
    return symbolic_new_atom(machine, &(struct atom){.kind = ATOM_OPAQUE});
}

static struct sum intern_atom(struct symbolic *machine, const struct atom *wanted)
{
    for (unsigned i = 0; i < machine->atom_count; i++) {
        const struct atom *atom = &machine->atoms[i];
        if (atom->kind == wanted->kind && atom->operation == wanted->operation &&
            atom->bits == wanted->bits && atom->is_signed == wanted->is_signed &&
            sum_equal(&atom->left, &wanted->left) && sum_equal(&atom->right, &wanted->right))
            return sum_of_atom(i);
    }
    return symbolic_new_atom(machine, wanted);
}

static struct sum plus(struct symbolic *machine, struct sum sum, struct sum other, uint64_t factor)
{
    return sum_add(&sum, &other, factor) ? sum : unknown(machine);
}

static struct sum times(struct symbolic *machine, struct sum sum, uint64_t factor)
{
    return plus(machine, (struct sum){0}, sum, factor);
}

static struct sum extended(struct symbolic *machine, struct sum value, unsigned bits, bool is_signed)
{
    if (bits >= 64)
        return value;
    if (value.count == 1 && value.factors[0] == 1 && !value.constant) {
        const struct atom *only = &machine->atoms[value.atoms[0]];
        if (only->kind == ATOM_EXTEND && only->bits < bits && (is_signed || !only->is_signed))
            return value;
    }
    /* An earlier narrowing to as many bits or more makes no difference. */
    struct sum inner = {.constant = value.constant};
    for (unsigned i = 0; i < value.count; i++) {
        const struct atom *atom = &machine->atoms[value.atoms[i]];
        bool redundant = atom->kind == ATOM_EXTEND && atom->bits >= bits;
        inner = plus(machine, inner, redundant ? atom->left : sum_of_atom(value.atoms[i]), value.factors[i]);
    }
    inner.constant = extend(inner.constant, bits, is_signed || inner.count);
    if (!inner.count)
        return inner;
    return intern_atom(
        machine,
        &(struct atom){.kind = ATOM_EXTEND, .bits = (uint8_t)bits, .is_signed = is_signed, .left = inner});
}

static struct sum operated(struct symbolic *machine, enum operation operation, struct sum left,
                           struct sum right)
{
    if (!left.count && !right.count)
        return (struct sum){.constant = operate(operation, left.constant, right.constant)};
    if (operation == OPERATION_ADD || operation == OPERATION_SUBTRACT)
        return plus(machine, left, right, operation == OPERATION_ADD ? 1 : UINT64_MAX);
    if (operation == OPERATION_MULTIPLY && !left.count)
        return times(machine, right, left.constant);
    if ((operation == OPERATION_MULTIPLY || operation == OPERATION_SHIFT_LEFT) && !right.count)
        return times(machine, left, operate(operation, 1, right.constant));
    if (operation == OPERATION_XOR && sum_equal(&left, &right))
        return (struct sum){0};
    if ((operation == OPERATION_AND || operation == OPERATION_OR) && sum_equal(&left, &right))
        return left;
    bool low_mask = !right.count && right.constant && !(right.constant & (right.constant + 1));
    if (operation == OPERATION_AND && low_mask)
        return extended(machine, left, (unsigned)__builtin_popcountll(right.constant), false);
    return intern_atom(
        machine,
        &(struct atom){.kind = ATOM_OPERATION, .operation = operation, .left = left, .right = right});
}

void symbolic_start(struct symbolic *machine, const struct instruction_set *set)
{
    machine->set = set;
    machine->exhausted = false;
    machine->flags.bits = 0;
    machine->slot_count = machine->atom_count = 0;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        machine->registers[number] = unknown(machine);
    machine->registers[PSEUDO_BIAS] =
        symbolic_new_atom(machine, &(struct atom){.kind = ATOM_BIAS, .sampled = true});
    machine->registers[PSEUDO_THREAD_POINTER] = unknown(machine);
}

static struct sum read_scaled(struct symbolic *machine, struct scaled scaled, const struct sum *loaded)
{
    if (!scaled.factor)
        return (struct sum){0};
    struct sum value = scaled.source < COUNT_OF(machine->registers) ? machine->registers[scaled.source]
                       : scaled.source == PSEUDO_MEMORY && loaded   ? *loaded
                                                                    : unknown(machine);
    return times(machine, extended(machine, value, scaled.bits, scaled.is_signed), (uint64_t)scaled.factor);
}

struct sum symbolic_read(struct symbolic *machine, struct scaled scaled)
{
    return read_scaled(machine, scaled, NULL);
}

static struct sum evaluate(struct symbolic *machine, const struct formula *formula, const struct sum *loaded)
{
    struct sum sum = read_scaled(machine, formula->base, loaded);
    sum.constant += (uint64_t)formula->constant;
    return plus(machine, sum, read_scaled(machine, formula->index, loaded), 1);
}

struct sum symbolic_address(struct symbolic *machine, const struct memory_operand *memory)
{
    struct sum address =
        extended(machine, evaluate(machine, &memory->address, NULL), memory->narrow ? 32 : 64, false);
    return plus(machine, address, symbolic_read(machine, memory->origin), 1);
}

/* Other memory is not followed: a sample does not hold it, and other threads may change it. */
static bool in_frame(const struct symbolic *machine, const struct sum *address)
{
    return sum_same_terms(address, &machine->registers[machine->set->stack_register]) ||
           sum_same_terms(address, &machine->registers[machine->set->frame_register]);
}

static void remember(struct symbolic *machine, struct frame_slot slot)
{
    if (slot.size > 8 || !in_frame(machine, &slot.address))
        return;
    if (machine->slot_count == SLOT_LIMIT)
        memmove(machine->slots, machine->slots + 1, --machine->slot_count * sizeof slot);
    machine->slots[machine->slot_count++] = slot;
}

static struct sum load(struct symbolic *machine, const struct sum *address, uint16_t size)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (machine->slots[i].size >= size && sum_equal(&machine->slots[i].address, address))
            return machine->slots[i].value;
    struct sum value = unknown(machine);
    remember(machine, (struct frame_slot){*address, value, size});
    return value;
}

static bool may_overlap(const struct symbolic *machine, const struct frame_slot *slot,
                        const struct sum *address, uint16_t size)
{
    if (sum_same_terms(&slot->address, address))
        return address->constant - slot->address.constant < slot->size ||
               slot->address.constant - address->constant < size;
    /* A global is not on the stack, but the frame register may be in use for something else. */
    return !sum_same_terms(address, &machine->registers[PSEUDO_BIAS]) ||
           !sum_same_terms(&slot->address, &machine->registers[machine->set->stack_register]);
}

static void forget_overwritten(struct symbolic *machine, const struct sum *address, uint16_t size)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (!may_overlap(machine, &machine->slots[i], address, size))
            machine->slots[kept++] = machine->slots[i];
    machine->slot_count = kept;
}

void symbolic_step(struct symbolic *machine, const struct instruction *instruction)
{
    const struct memory_operand *memory = &instruction->memory;
    struct sum address = memory->size ? symbolic_address(machine, memory) : (struct sum){0};
    struct sum loaded = memory->read ? load(machine, &address, memory->size) : (struct sum){0};
    if (memory->write)
        forget_overwritten(machine, &address, memory->size);
    if (instruction->writes_elsewhere)
        machine->slot_count = 0;
    if (instruction->writes_flags)
        machine->flags.bits = 0;

    /* A repeated instruction's effects are those of its last round, which starts from unknown values. */
    unsigned count = instruction->repeated ? 0 : instruction->effect_count;
    struct sum results[COUNT_OF(instruction->effects)];
    for (unsigned i = 0; i < count; i++) {
        const struct effect *effect = &instruction->effects[i];
        struct sum left = evaluate(machine, &effect->left, memory->read ? &loaded : NULL);
        struct sum right = evaluate(machine, &effect->right, memory->read ? &loaded : NULL);
        struct sum result = plus(machine, operated(machine, effect->operation, left, right),
                                 symbolic_read(machine, effect->addend), 1);
        results[i] = extended(machine, result, effect->bits, false);
        if (effect->destination == PSEUDO_FLAGS)
            machine->flags = (struct flag_source){effect->bits, effect->operation == OPERATION_SUBTRACT, left,
                                                  right, results[i]};
        if (effect->destination == PSEUDO_MEMORY)
            remember(machine, (struct frame_slot){address, results[i], memory->size});
    }
    uint32_t lost = instruction->written;
    for (unsigned i = 0; i < count; i++) {
        unsigned number = instruction->effects[i].destination;
        if (number < REGISTER_COUNT) {
            machine->registers[number] = results[i];
            lost &= ~(1u << number);
        }
    }
    for (; lost; lost &= lost - 1)
        machine->registers[__builtin_ctz(lost)] = unknown(machine);
}
