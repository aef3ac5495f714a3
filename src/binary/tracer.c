#include "binary/tracer.h"

enum { ORIGIN_SHIFT = 40, WORD = 8 };
#define MIDDLE (UINT64_C(1) << (ORIGIN_SHIFT - 1))

static uint64_t value_at(size_t index)
{
    return (uint64_t)(index + 1) << ORIGIN_SHIFT | MIDDLE;
}

uint64_t new_value(struct origins *origins, enum origin_kind kind, uint64_t source)
{
    return vec_push(&origins->list, (struct origin){kind, source}) ? value_at(origins->list.count - 1) : 0;
}

struct origin origin_of(const struct origins *origins, uint64_t value)
{
    uint64_t index = (value >> ORIGIN_SHIFT) - 1;
    return index < origins->list.count ? origins->list.items[index] : (struct origin){ORIGIN_CONSTANT, 0};
}

int64_t offset_of(uint64_t value)
{
    return (int64_t)(value % (2 * MIDDLE) - MIDDLE);
}

bool same_origin(uint64_t a, uint64_t b)
{
    return a >> ORIGIN_SHIFT == b >> ORIGIN_SHIFT;
}

static enum origin_kind kind_of(const struct tracer *tracer, uint64_t value)
{
    return origin_of(tracer->origins, value).kind;
}

void tracer_forget(struct tracer *tracer, uint32_t registers)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers >> number & 1)
            tracer->registers[number] = new_value(tracer->origins, ORIGIN_UNKNOWN, 0);
}

void tracer_start(struct tracer *tracer, struct origins *origins)
{
    *tracer = (struct tracer){.origins = origins};
    origins->block = new_value(origins, ORIGIN_BLOCK, 0);
    tracer_forget(tracer, UINT32_MAX);
}

uint64_t tracer_load(struct tracer *tracer, uint64_t address)
{
    for (size_t i = 0; i < tracer->store_count; i++)
        if (tracer->stores[i].address == address)
            return tracer->stores[i].value;
    const struct origins *origins = tracer->origins;
    for (size_t i = 0; i < origins->list.count; i++)
        if (origins->list.items[i].kind == ORIGIN_LOADED && origins->list.items[i].source == address)
            return value_at(i);
    return new_value(tracer->origins, ORIGIN_LOADED, address);
}

static void overwrite(struct tracer *tracer, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < tracer->store_count; i++)
        if (tracer->stores[i].address + WORD - 1 - address < size + WORD - 1)
            tracer->stores[i].value = new_value(tracer->origins, ORIGIN_UNKNOWN, 0);
}

void tracer_store(struct tracer *tracer, uint64_t address, uint64_t value)
{
    size_t at = 0;
    while (at < tracer->store_count && tracer->stores[at].address != address)
        at++;
    if (at < STORES_MAX) {
        tracer->stores[at] = (struct store){address, value};
        tracer->store_count = MAX(tracer->store_count, at + 1);
    }
    if (same_origin(value, tracer->origins->block))
        tracer->stored_at = address;
}

bool tracer_has_block(const struct tracer *tracer)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (kind_of(tracer, tracer->registers[number]) == ORIGIN_BLOCK)
            return true;
    for (size_t i = 0; i < tracer->store_count; i++)
        if (kind_of(tracer, tracer->stores[i].value) == ORIGIN_BLOCK)
            return true;
    return false;
}

static uint64_t new_number(struct tracer *tracer)
{
    return new_value(tracer->origins, ORIGIN_NUMBER, 0);
}

/* A compiler may add a field's offset to the index, before it scales that. */
static uint64_t multiple_of(struct tracer *tracer, uint64_t value, uint64_t factor)
{
    enum { OFFSET_MAX = 1 << 20 };
    uint64_t offset = (uint64_t)offset_of(value) * factor;
    return new_number(tracer) + (offset + OFFSET_MAX < 2 * OFFSET_MAX ? offset : 0);
}

static uint64_t add(struct tracer *tracer, uint64_t a, uint64_t b)
{
    enum origin_kind left = kind_of(tracer, a), right = kind_of(tracer, b);
    if (left == ORIGIN_CONSTANT || right == ORIGIN_CONSTANT)
        return a + b;
    if ((left == ORIGIN_NUMBER) == (right == ORIGIN_NUMBER))
        return new_value(tracer->origins, left == ORIGIN_NUMBER ? ORIGIN_NUMBER : ORIGIN_UNKNOWN, 0);
    /* The number's constant part is a displacement. */
    return new_value(tracer->origins, ORIGIN_INDEXED,
                     left == ORIGIN_NUMBER ? b + (uint64_t)offset_of(a) : a + (uint64_t)offset_of(b));
}

static uint64_t scaled_value(struct tracer *tracer, struct scaled scaled, uint64_t address)
{
    if (!scaled.factor || scaled.source == PSEUDO_BIAS)
        return 0;
    uint64_t value = scaled.source < REGISTER_COUNT   ? tracer->registers[scaled.source]
                     : scaled.source == PSEUDO_MEMORY ? tracer_load(tracer, address)
                                                      : new_value(tracer->origins, ORIGIN_UNKNOWN, 0);
    if (kind_of(tracer, value) == ORIGIN_CONSTANT)
        return extend(value, scaled.bits, scaled.is_signed) * (uint64_t)scaled.factor;
    return scaled.bits == 64 && scaled.factor == 1 ? value
                                                   : multiple_of(tracer, value, (uint64_t)scaled.factor);
}

static uint64_t formula_value(struct tracer *tracer, struct formula formula, uint64_t address)
{
    return add(tracer, scaled_value(tracer, formula.base, address),
               scaled_value(tracer, formula.index, address)) +
           (uint64_t)formula.constant;
}

static uint64_t effect_value(struct tracer *tracer, const struct effect *effect, uint64_t address)
{
    uint64_t left = formula_value(tracer, effect->left, address),
             right = formula_value(tracer, effect->right, address);
    bool by_constant = kind_of(tracer, right) == ORIGIN_CONSTANT;
    bool constants = by_constant && kind_of(tracer, left) == ORIGIN_CONSTANT;
    uint64_t result;
    if (effect->operation == OPERATION_ADD || (effect->operation == OPERATION_OR && (!left || !right)))
        result = add(tracer, left, right);
    else if (effect->operation == OPERATION_SUBTRACT && by_constant)
        result = left - right;
    else if (effect->operation == OPERATION_AND && left == right)
        result = left;
    else if (effect->operation == OPERATION_SHIFT_LEFT && constants)
        result = left << right % 64;
    else if (effect->operation == OPERATION_SHIFT_LEFT && by_constant)
        result = multiple_of(tracer, left, UINT64_C(1) << right % 64);
    else
        return new_number(tracer);
    if (kind_of(tracer, result) == ORIGIN_CONSTANT)
        return extend(result, effect->bits, false);
    return effect->bits == 64 ? result : new_number(tracer);
}

uint64_t tracer_address(struct tracer *tracer, const struct memory_operand *memory)
{
    return add(tracer, formula_value(tracer, memory->address, 0), scaled_value(tracer, memory->origin, 0));
}

void tracer_step(struct tracer *tracer, const struct instruction *instruction)
{
    const struct memory_operand *memory = &instruction->memory;
    uint64_t address = memory->size ? tracer_address(tracer, memory) : 0,
             values[COUNT_OF(instruction->effects)];
    for (unsigned i = 0; i < instruction->effect_count; i++)
        values[i] = effect_value(tracer, &instruction->effects[i], address);

    tracer->stored_at = 0;
    tracer->block_tested &= !instruction->writes_flags;
    tracer_forget(tracer, instruction->written);
    if (memory->write)
        overwrite(tracer, address, memory->size);
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->destination < REGISTER_COUNT)
            tracer->registers[effect->destination] = values[i];
        else if (effect->destination == PSEUDO_MEMORY && effect->bits == 64)
            tracer_store(tracer, address, values[i]);
        else if (effect->destination == PSEUDO_FLAGS)
            tracer->block_tested = kind_of(tracer, values[i]) == ORIGIN_BLOCK;
    }
}
