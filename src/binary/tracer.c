#include "binary/tracer.h"

#include "binary/decode/x86.h"

enum { STORES_KEPT = 512, TERMS_MAX = 1 << 22, COPY_MAX = 1 << 16 };

uint64_t term_value(struct table *terms, enum value_kind kind, uint64_t source)
{
    if (!terms->row_size)
        *terms = (struct table){.row_size = sizeof(struct value_term), .key_size = sizeof(struct value_term)};
    struct value_term *term =
        terms->count < TERMS_MAX ? TABLE_GET(terms, &(struct value_term){kind, source}) : NULL;
    return term ? value_base((uint64_t)(term - (struct value_term *)terms->rows + 1) << TERM_SHIFT) : 0;
}

static enum value_kind kind_of(const struct tracer *tracer, uint64_t value)
{
    return (enum value_kind)term_of(tracer->terms, value).kind;
}

/* A number keeps a small constant part, since `s->table[i]` may be reached as `s + (i + 2) * 8`. */
static uint64_t number_from(const struct tracer *tracer, uint64_t part)
{
    return tracer->number + (part + COPY_MAX < 2 * (uint64_t)COPY_MAX ? part : 0);
}

uint64_t tracer_opaque(struct tracer *tracer, uint64_t ip, uint64_t which)
{
    return term_value(tracer->terms, TERM_OPAQUE, hash_mix(hash_mix(tracer->context, ip), which));
}

uint64_t tracer_indexed(struct tracer *tracer, uint64_t value)
{
    enum value_kind kind = kind_of(tracer, value);
    if (kind == TERM_CONSTANT)
        return number_from(tracer, value);
    return kind == TERM_NUMBER ? value : term_value(tracer->terms, TERM_INDEXED, value);
}

void tracer_start(struct tracer *tracer, struct table *terms, struct binary *binary)
{
    *tracer = (struct tracer){.terms = terms, .binary = binary, .number = term_value(terms, TERM_NUMBER, 0)};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        tracer->words[i] = term_value(terms, TERM_ENTRY, i);
}

void tracer_copy(struct tracer *copy, const struct tracer *tracer)
{
    *copy = *tracer;
    memset(&copy->stores, 0, sizeof copy->stores);
    (void)vec_append(&copy->stores, tracer->stores.items, tracer->stores.count);
}

static bool is_untracked(const struct tracer *tracer, uint64_t value)
{
    return !tracer->tracks_numbers && kind_of(tracer, value) <= TERM_NUMBER;
}

uint64_t tracer_load(const struct tracer *tracer, uint64_t address)
{
    VEC_EACH (store, &tracer->stores)
        if (store->address == address)
            return store->value;
    return is_untracked(tracer, address) ? 0 : term_value(tracer->terms, TERM_LOADED, address);
}

void tracer_forget(struct tracer *tracer, uint64_t address, uint64_t size)
{
    size_t kept = 0;
    VEC_EACH (store, &tracer->stores)
        if (store->address + WORD - 1 - address >= size + WORD - 1)
            tracer->stores.items[kept++] = *store;
    tracer->stores.count = kept;
}

void tracer_store(struct tracer *tracer, uint64_t address, uint64_t value)
{
    tracer_forget(tracer, address, WORD);
    if (is_untracked(tracer, value) || is_untracked(tracer, address))
        return;
    if (tracer->stores.count == STORES_KEPT) /* the first are the parameters, and the last are in use */
        tracer_forget(tracer, tracer->stores.items[STORES_KEPT / 2].address, WORD);
    tracer->store_count += vec_push(&tracer->stores, (struct stored_word){address, value});
}

void tracer_copy_memory(struct tracer *tracer, uint64_t to, uint64_t from, uint64_t size)
{
    if (size > COPY_MAX)
        return;
    VEC(struct stored_word) copied = {0};
    VEC_EACH (store, &tracer->stores)
        if (store->address - from < size)
            (void)vec_push(&copied, *store);
    tracer_forget(tracer, to, size);
    VEC_EACH (store, &copied)
        tracer_store(tracer, store->address - from + to, store->value);
    vec_free(&copied);
}

void tracer_pass_call(struct tracer *tracer, uint64_t ip)
{
    enum architecture architecture = tracer->binary->architecture;
    uint32_t kept = preserved_registers(architecture) | 1u << stack_register(architecture);
    for (unsigned i = 0; i < FIRST_MEMORY_WORD; i++)
        if (i >= REGISTER_COUNT || !(kept >> i & 1))
            tracer->words[i] = i < 2 ? tracer_opaque(tracer, ip, i) : tracer->number;
    tracer->block_tested = false;
}

static uint64_t add(struct tracer *tracer, uint64_t a, uint64_t b)
{
    enum value_kind left = kind_of(tracer, a), right = kind_of(tracer, b);
    if (left == TERM_CONSTANT || right == TERM_CONSTANT)
        return a + b;
    if (left == TERM_NUMBER && right == TERM_NUMBER)
        return a + (uint64_t)value_offset(b);
    /* Of two unknowns, one is a count of bytes. These kinds are surely addresses. */
    bool left_points = right == TERM_NUMBER || left == TERM_BLOCK || left == TERM_IMAGE;
    bool right_points = left == TERM_NUMBER || right == TERM_BLOCK || right == TERM_IMAGE;
    if (left_points == right_points)
        return term_value(tracer->terms, TERM_OPAQUE, hash_mix(hash_mix(0, a), b));
    return tracer_indexed(tracer,
                          left_points ? a + (uint64_t)value_offset(b) : b + (uint64_t)value_offset(a));
}

static uint64_t multiply(struct tracer *tracer, uint64_t value, uint64_t factor)
{
    if (kind_of(tracer, value) == TERM_CONSTANT)
        return value * factor;
    return number_from(tracer, (uint64_t)value_offset(value) * factor);
}

static uint64_t scaled_value(struct tracer *tracer, struct scaled scaled, uint64_t address)
{
    if (!scaled.factor)
        return 0;
    if (scaled.source == PSEUDO_BIAS || scaled.source == PSEUDO_THREAD_POINTER)
        return term_value(tracer->terms, scaled.source == PSEUDO_BIAS ? TERM_IMAGE : TERM_THREAD, 0);
    uint64_t value = scaled.source < REGISTER_COUNT                        ? tracer->words[scaled.source]
                     : scaled.source == PSEUDO_MEMORY && scaled.bits == 64 ? tracer_load(tracer, address)
                                                                           : 0;
    if (!value && scaled.source >= REGISTER_COUNT)
        return tracer->number;
    if (kind_of(tracer, value) == TERM_CONSTANT)
        return extend(value, scaled.bits, scaled.is_signed) * (uint64_t)scaled.factor;
    if (scaled.bits < 64)
        return tracer->number;
    return scaled.factor == 1 ? value : multiply(tracer, value, (uint64_t)scaled.factor);
}

/* Code that is not position-independent has addresses as plain constants. */
static bool is_fixed_address(const struct tracer *tracer, uint64_t constant)
{
    const struct section *section = tracer->binary->file.header.e_type == ET_EXEC && constant > COPY_MAX
                                        ? section_at(tracer->binary, constant)
                                        : NULL;
    return section && !section->code && symbol_at(tracer->binary, SYMBOL_DATA, constant);
}

static uint64_t formula_value(struct tracer *tracer, struct formula formula, uint64_t address)
{
    uint64_t constant = (uint64_t)formula.constant;
    uint64_t sum = add(tracer, scaled_value(tracer, formula.base, address),
                       scaled_value(tracer, formula.index, address));
    if (formula.base.source != PSEUDO_BIAS && is_fixed_address(tracer, constant))
        return add(tracer, sum, term_value(tracer->terms, TERM_IMAGE, 0) + constant);
    return sum + constant;
}

static bool is_alignment_mask(uint64_t value)
{
    return -value <= COPY_MAX * UINT64_C(32) && value && powerof2(-value);
}

static uint64_t effect_value(struct tracer *tracer, const struct effect *effect, uint64_t address)
{
    uint64_t left = formula_value(tracer, effect->left, address),
             right = formula_value(tracer, effect->right, address), result = tracer->number;
    bool by_constant = kind_of(tracer, right) == TERM_CONSTANT;
    enum operation operation = effect->operation;
    if (operation == OPERATION_ADD || (operation == OPERATION_OR && (!left || !right)))
        result = add(tracer, left, right);
    else if (operation == OPERATION_SUBTRACT && by_constant)
        result = left - right;
    else if (operation == OPERATION_AND && left == right)
        result = left;
    else if (operation == OPERATION_AND && is_alignment_mask(right))
        result = kind_of(tracer, left) == TERM_BLOCK ? value_base(left) + WORD : left;
    else if (operation == OPERATION_XOR && left == right && left != tracer->number)
        result = 0;
    else if (operation == OPERATION_SHIFT_LEFT && by_constant)
        result = multiply(tracer, left, UINT64_C(1) << right % 64);
    result = add(tracer, result, scaled_value(tracer, effect->addend, address));
    if (kind_of(tracer, result) == TERM_CONSTANT)
        return extend(result, effect->bits, false);
    return effect->bits == 64 || kind_of(tracer, result) == TERM_IMAGE ? result : tracer->number;
}

static void set_word(struct tracer *tracer, unsigned place, uint64_t address, uint64_t value)
{
    if (place < FIRST_MEMORY_WORD)
        tracer->words[place] = value;
    else
        tracer_store(tracer, address + (uint64_t)WORD * (place - FIRST_MEMORY_WORD), value);
}

uint64_t tracer_address(struct tracer *tracer, const struct memory_operand *memory)
{
    return add(tracer, formula_value(tracer, memory->address, 0), scaled_value(tracer, memory->origin, 0));
}

bool lift_for_tracer(const struct routine *routine, uint32_t at, struct lifted *lifted)
{
    if (!routine_lift(routine, at, &lifted->instruction))
        return false;
    /* On x86 that takes decoding again, which an instruction with known effects does not need. */
    bool explained = lifted->instruction.effect_count && routine->set == &x86_instructions;
    lifted->moves = explained ? (struct word_moves){0} : word_moves_at(routine, at);
    return true;
}

void tracer_step(struct tracer *tracer, const struct lifted *lifted, uint64_t ip)
{
    const struct instruction *instruction = &lifted->instruction;
    const struct memory_operand *memory = &instruction->memory;
    const struct word_moves *moves = &lifted->moves;
    uint64_t *words = tracer->words;
    uint64_t address = memory->size ? tracer_address(tracer, memory) : 0;
    uint64_t values[COUNT_OF(instruction->effects)], moved[COUNT_OF(moves->items)];

    for (unsigned i = 0; i < instruction->effect_count; i++)
        values[i] = effect_value(tracer, &instruction->effects[i], address);
    for (unsigned i = 0, from; i < moves->count; i++)
        moved[i] = (from = moves->items[i].from) < FIRST_MEMORY_WORD
                       ? words[from]
                       : tracer_load(tracer, address + (uint64_t)WORD * (from - FIRST_MEMORY_WORD));

    if (instruction->copies && instruction->repeated)
        tracer_copy_memory(tracer, words[X86_RDI], words[X86_RSI],
                           multiply(tracer, words[X86_RCX], memory->size));
    else if (memory->write)
        tracer_forget(tracer, address, memory->size);
    tracer->block_tested &= !instruction->writes_flags;
    uint32_t unexplained = instruction->written;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if (effect->destination < REGISTER_COUNT && !instruction->repeated) {
            words[effect->destination] = values[i];
            unexplained &= ~(1u << effect->destination);
        } else if (effect->destination == PSEUDO_MEMORY && effect->bits == 64) {
            tracer_store(tracer, address, values[i]);
        } else if (effect->destination == PSEUDO_FLAGS) {
            tracer->block_tested = kind_of(tracer, values[i]) == TERM_BLOCK;
        }
    }
    for (; unexplained; unexplained &= unexplained - 1)
        words[__builtin_ctz(unexplained)] = tracer_opaque(tracer, ip, (uint64_t)__builtin_ctz(unexplained));
    for (unsigned written = moves->vectors_written; written; written &= written - 1)
        memset(&words[FIRST_LANE + VECTOR_LANES * __builtin_ctz(written)], 0, VECTOR_LANES * sizeof *words);
    for (unsigned i = 0; i < moves->count; i++)
        set_word(tracer, moves->items[i].to, address, moved[i]);
}

struct thread_state tracer_state(const struct tracer *tracer)
{
    struct thread_state state = {.known = UINT32_MAX};
    memcpy(state.registers, tracer->words, sizeof state.registers);
    return state;
}

bool tracer_read(const void *tracer, uint64_t address, uint64_t *value)
{
    *value = tracer_load(tracer, address);
    return true;
}

enum answer tracer_branch_taken(const struct tracer *tracer, const struct routine *routine,
                                struct outline branch)
{
    uint64_t block = term_value(tracer->terms, TERM_BLOCK, 0);
    struct thread_state state = {.flags_known = tracer->block_tested};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        state.registers[number] = tracer->words[number];
        state.known |= (uint32_t)(tracer->words[number] == block) << number;
    }
    return routine->set->branch_taken(branch.condition, &state);
}
