#include "binary/holders/machine.h"

#include "binary/decode/x86.h"

enum { WORD = 8, STORES_KEPT = 512, TERMS_MAX = 1 << 22, COPY_MAX = 1 << 16 };

uint64_t term_value(struct holder_finder *finder, enum value_kind kind, uint64_t source)
{
    if (!finder->terms.row_size)
        finder->terms =
            (struct table){.row_size = sizeof(struct value_term), .key_size = sizeof(struct value_term)};
    struct value_term *term = finder->terms.count < TERMS_MAX
                                  ? TABLE_GET(&finder->terms, &(struct value_term){kind, source})
                                  : NULL;
    return term ? value_base((uint64_t)(term - (struct value_term *)finder->terms.rows + 1) << TERM_SHIFT)
                : 0;
}

static enum value_kind kind_of(const struct machine *machine, uint64_t value)
{
    return (enum value_kind)term_of(machine->finder, value).kind;
}

/* A number keeps a small constant part, since `s->table[i]` may be reached as `s + (i + 2) * 8`. */
static uint64_t number_from(const struct machine *machine, uint64_t part)
{
    return machine->number + (part + COPY_MAX < 2 * (uint64_t)COPY_MAX ? part : 0);
}

uint64_t machine_opaque(struct machine *machine, uint64_t ip, uint64_t which)
{
    return term_value(machine->finder, TERM_OPAQUE, hash_mix(hash_mix(machine->context, ip), which));
}

uint64_t machine_indexed(struct machine *machine, uint64_t value)
{
    enum value_kind kind = kind_of(machine, value);
    if (kind == TERM_CONSTANT)
        return number_from(machine, value);
    return kind == TERM_NUMBER ? value : term_value(machine->finder, TERM_INDEXED, value);
}

void machine_start(struct machine *machine, struct holder_finder *finder, struct binary *binary)
{
    *machine =
        (struct machine){.finder = finder, .binary = binary, .number = term_value(finder, TERM_NUMBER, 0)};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        machine->words[i] = term_value(finder, TERM_ENTRY, i);
}

void machine_copy(struct machine *copy, const struct machine *machine)
{
    *copy = *machine;
    memset(&copy->stores, 0, sizeof copy->stores);
    (void)vec_append(&copy->stores, machine->stores.items, machine->stores.count);
}

uint64_t machine_load(const struct machine *machine, uint64_t address)
{
    VEC_EACH (store, &machine->stores)
        if (store->address == address)
            return store->value;
    return kind_of(machine, address) <= TERM_NUMBER ? 0 : term_value(machine->finder, TERM_LOADED, address);
}

void machine_forget(struct machine *machine, uint64_t address, uint64_t size)
{
    size_t kept = 0;
    VEC_EACH (store, &machine->stores)
        if (store->address + WORD - 1 - address >= size + WORD - 1)
            machine->stores.items[kept++] = *store;
    machine->stores.count = kept;
}

void machine_store(struct machine *machine, uint64_t address, uint64_t value)
{
    machine_forget(machine, address, WORD);
    if (kind_of(machine, value) <= TERM_NUMBER || kind_of(machine, address) <= TERM_NUMBER)
        return;
    if (machine->stores.count == STORES_KEPT) /* the first are the parameters, and the last are in use */
        machine_forget(machine, machine->stores.items[STORES_KEPT / 2].address, WORD);
    machine->store_count += vec_push(&machine->stores, (struct stored_word){address, value});
}

void machine_copy_memory(struct machine *machine, uint64_t to, uint64_t from, uint64_t size)
{
    if (size > COPY_MAX)
        return;
    VEC(struct stored_word) copied = {0};
    VEC_EACH (store, &machine->stores)
        if (store->address - from < size)
            (void)vec_push(&copied, *store);
    machine_forget(machine, to, size);
    VEC_EACH (store, &copied)
        machine_store(machine, store->address - from + to, store->value);
    vec_free(&copied);
}

void machine_pass_call(struct machine *machine, uint64_t ip)
{
    enum architecture architecture = machine->binary->architecture;
    uint32_t kept = preserved_registers(architecture) | 1u << stack_register(architecture);
    for (unsigned i = 0; i < FIRST_MEMORY_WORD; i++)
        if (i >= REGISTER_COUNT || !(kept >> i & 1))
            machine->words[i] = i < 2 ? machine_opaque(machine, ip, i) : machine->number;
    machine->block_tested = false;
}

static uint64_t add(struct machine *machine, uint64_t a, uint64_t b)
{
    enum value_kind left = kind_of(machine, a), right = kind_of(machine, b);
    if (left == TERM_CONSTANT || right == TERM_CONSTANT)
        return a + b;
    if (left == TERM_NUMBER && right == TERM_NUMBER)
        return a + (uint64_t)value_offset(b);
    /* Of two unknowns, one is a count of bytes. These kinds are surely addresses. */
    bool left_points = right == TERM_NUMBER || left == TERM_BLOCK || left == TERM_IMAGE;
    bool right_points = left == TERM_NUMBER || right == TERM_BLOCK || right == TERM_IMAGE;
    if (left_points == right_points)
        return term_value(machine->finder, TERM_OPAQUE, hash_mix(hash_mix(0, a), b));
    return machine_indexed(machine,
                           left_points ? a + (uint64_t)value_offset(b) : b + (uint64_t)value_offset(a));
}

static uint64_t multiply(struct machine *machine, uint64_t value, uint64_t factor)
{
    if (kind_of(machine, value) == TERM_CONSTANT)
        return value * factor;
    return number_from(machine, (uint64_t)value_offset(value) * factor);
}

static uint64_t scaled_value(struct machine *machine, struct scaled scaled, uint64_t address)
{
    if (!scaled.factor)
        return 0;
    if (scaled.source == PSEUDO_BIAS || scaled.source == PSEUDO_THREAD_POINTER)
        return term_value(machine->finder, scaled.source == PSEUDO_BIAS ? TERM_IMAGE : TERM_THREAD, 0);
    uint64_t value = scaled.source < REGISTER_COUNT                        ? machine->words[scaled.source]
                     : scaled.source == PSEUDO_MEMORY && scaled.bits == 64 ? machine_load(machine, address)
                                                                           : 0;
    if (!value && scaled.source >= REGISTER_COUNT)
        return machine->number;
    if (kind_of(machine, value) == TERM_CONSTANT)
        return extend(value, scaled.bits, scaled.is_signed) * (uint64_t)scaled.factor;
    if (scaled.bits < 64)
        return machine->number;
    return scaled.factor == 1 ? value : multiply(machine, value, (uint64_t)scaled.factor);
}

/* Code that is not position-independent has addresses as plain constants. */
static bool is_fixed_address(const struct machine *machine, uint64_t constant)
{
    const struct section *section = machine->binary->file.header.e_type == ET_EXEC && constant > COPY_MAX
                                        ? section_at(machine->binary, constant)
                                        : NULL;
    return section && !section->code && symbol_at(machine->binary, SYMBOL_DATA, constant);
}

static uint64_t formula_value(struct machine *machine, struct formula formula, uint64_t address)
{
    uint64_t constant = (uint64_t)formula.constant;
    uint64_t sum = add(machine, scaled_value(machine, formula.base, address),
                       scaled_value(machine, formula.index, address));
    if (formula.base.source != PSEUDO_BIAS && is_fixed_address(machine, constant))
        return add(machine, sum, term_value(machine->finder, TERM_IMAGE, 0) + constant);
    return sum + constant;
}

static bool is_alignment_mask(uint64_t value)
{
    return -value <= COPY_MAX * UINT64_C(32) && value && powerof2(-value);
}

static uint64_t effect_value(struct machine *machine, const struct effect *effect, uint64_t address)
{
    uint64_t left = formula_value(machine, effect->left, address),
             right = formula_value(machine, effect->right, address), result = machine->number;
    bool by_constant = kind_of(machine, right) == TERM_CONSTANT;
    enum operation operation = effect->operation;
    if (operation == OPERATION_ADD || (operation == OPERATION_OR && (!left || !right)))
        result = add(machine, left, right);
    else if (operation == OPERATION_SUBTRACT && by_constant)
        result = left - right;
    else if (operation == OPERATION_AND && left == right)
        result = left;
    else if (operation == OPERATION_AND && is_alignment_mask(right))
        result = kind_of(machine, left) == TERM_BLOCK ? value_base(left) + WORD : left;
    else if (operation == OPERATION_XOR && left == right && left != machine->number)
        result = 0;
    else if (operation == OPERATION_SHIFT_LEFT && by_constant)
        result = multiply(machine, left, UINT64_C(1) << right % 64);
    result = add(machine, result, scaled_value(machine, effect->addend, address));
    if (kind_of(machine, result) == TERM_CONSTANT)
        return extend(result, effect->bits, false);
    return effect->bits == 64 || kind_of(machine, result) == TERM_IMAGE ? result : machine->number;
}

static void set_word(struct machine *machine, unsigned place, uint64_t address, uint64_t value)
{
    if (place < FIRST_MEMORY_WORD)
        machine->words[place] = value;
    else
        machine_store(machine, address + (uint64_t)WORD * (place - FIRST_MEMORY_WORD), value);
}

void machine_step(struct machine *machine, const struct lifted *lifted, uint64_t ip)
{
    const struct instruction *instruction = &lifted->instruction;
    const struct memory_operand *memory = &instruction->memory;
    const struct word_moves *moves = &lifted->moves;
    uint64_t *words = machine->words;
    uint64_t address = 0, values[COUNT_OF(instruction->effects)], moved[COUNT_OF(moves->items)];
    if (memory->size)
        address = add(machine, formula_value(machine, memory->address, 0),
                      scaled_value(machine, memory->origin, 0));
    for (unsigned i = 0; i < instruction->effect_count; i++)
        values[i] = effect_value(machine, &instruction->effects[i], address);
    for (unsigned i = 0, from; i < moves->count; i++)
        moved[i] = (from = moves->items[i].from) < FIRST_MEMORY_WORD
                       ? words[from]
                       : machine_load(machine, address + (uint64_t)WORD * (from - FIRST_MEMORY_WORD));

    if (instruction->copies && instruction->repeated)
        machine_copy_memory(machine, words[X86_RDI], words[X86_RSI],
                            multiply(machine, words[X86_RCX], memory->size));
    else if (memory->write)
        machine_forget(machine, address, memory->size);
    machine->block_tested &= !instruction->writes_flags;
    uint32_t unexplained = instruction->written;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->destination < REGISTER_COUNT && !instruction->repeated) {
            words[effect->destination] = values[i];
            unexplained &= ~(1u << effect->destination);
        } else if (effect->destination == PSEUDO_MEMORY && effect->bits == 64) {
            machine_store(machine, address, values[i]);
        } else if (effect->destination == PSEUDO_FLAGS) {
            machine->block_tested = kind_of(machine, values[i]) == TERM_BLOCK;
        }
    }
    for (; unexplained; unexplained &= unexplained - 1)
        words[__builtin_ctz(unexplained)] = machine_opaque(machine, ip, (uint64_t)__builtin_ctz(unexplained));
    for (unsigned written = moves->vectors_written; written; written &= written - 1)
        memset(&words[FIRST_LANE + VECTOR_LANES * __builtin_ctz(written)], 0, VECTOR_LANES * sizeof *words);
    for (unsigned i = 0; i < moves->count; i++)
        set_word(machine, moves->items[i].to, address, moved[i]);
}
