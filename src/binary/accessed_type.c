/* Follows an instruction's address back to the variable or field that it came from. */
#include "binary/accessed_type.h"

#include "binary/traced_frame.h"

enum { LOOK_BACK = 16, STEPS_BETWEEN_LOOKS = 4 };

struct access_search {
    struct binary *binary;
    uint64_t base; /* the address without any index */
    bool indexed, conflict;
    struct typed_access best;
};

static void consider(struct access_search *search, const struct type *pointer, uint64_t value)
{
    const struct type *type = type_pointee(search->binary, pointer);
    search->best.bytes |= type && type->size == 1 && !search->best.type;
    if (!type || type->size <= 1 || type->element)
        return;
    uint64_t offset = search->base - value;
    /* As in `cells[i - 1]`. */
    if (search->indexed && !type_is_open_ended(type) && offset + type->size < type->size)
        offset += type->size;
    if (offset >= type->size && !(type_is_open_ended(type) && (int64_t)offset > 0))
        return;
    struct typed_access *best = &search->best;
    if (!best->type || (type->member_count && !best->type->member_count) ||
        (offset >= best->offset && type_may_hold_at(type, offset - best->offset, best->type)))
        *best = (struct typed_access){.type = type, .offset = offset, .indexed = search->indexed};
    else if (type->member_count &&
             (offset > best->offset || !type_may_hold_at(best->type, best->offset - offset, type)))
        search->conflict = true;
}

static bool lies_in_array(const struct type *type, uint64_t offset)
{
    while (type->member_count) {
        size_t after = 1;
        while (after < type->member_count && type->members[after].offset <= offset)
            after++;
        offset -= type->members[after - 1].offset;
        type = type->members[after - 1].type;
    }
    return type->element;
}

static struct typed_access type_at(struct traced_frame *frame, uint64_t address)
{
    struct access_search search = {.binary = frame->binary, .base = address};
    struct value_term term = term_of(&frame->terms, address);
    for (; term.kind == TERM_INDEXED; term = term_of(&frame->terms, search.base)) {
        search.base = term.source + (uint64_t)value_offset(search.base);
        search.indexed = true;
    }
    if (term.kind == TERM_CONSTANT || term.kind == TERM_IMAGE || is_on_stack(frame, search.base))
        return search.best;
    VEC_EACH (pointer, &frame->pointers)
        if (same_base(pointer->value, search.base))
            consider(&search, pointer->type, pointer->value);
    if (!search.best.type && term.kind == TERM_LOADED)
        consider(&search, traced_pointer_at(frame, term.source), value_base(search.base));
    return search.conflict ? (struct typed_access){0} : search.best;
}

/* In a loop over several arrays, one register may count bytes for all. */
static struct typed_access type_by_one_register(struct traced_frame *frame, struct formula address)
{
    if (address.base.factor != 1 || address.index.factor != 1 || address.base.source >= REGISTER_COUNT ||
        address.index.source >= REGISTER_COUNT)
        return (struct typed_access){0};
    const struct type *first = type_at(frame, frame->tracer->words[address.base.source]).type,
                      *second = type_at(frame, frame->tracer->words[address.index.source]).type;
    return (struct typed_access){.type = first && second ? NULL : first ?: second, .indexed = true, .rough = true};
}

/* Symbolic values do not go stale, so an earlier variable counts even if it has no location any more. */
static struct typed_access trace(struct traced_frame *frame, uint32_t access,
                                 const struct memory_operand *memory, bool with_earlier_variables)
{
    struct tracer tracer;
    pointer_list earlier = {0};
    uint32_t at = routine_look_back(frame->routine, access, LOOK_BACK);
    traced_frame_start(frame, &tracer, at);
    for (unsigned step = 0; at < access; step++, at = routine_next(frame->routine, at)) {
        if (with_earlier_variables && step % STEPS_BETWEEN_LOOKS == 0) {
            traced_frame_enter(frame, &tracer, at);
            (void)vec_append(&earlier, frame->pointers.items, frame->pointers.count);
        }
        if (!traced_frame_step(frame, &tracer, at))
            break;
    }
    struct typed_access found = {0};
    traced_frame_enter(frame, &tracer, access);
    if (at == access && frame->scopes.count && vec_append(&frame->pointers, earlier.items, earlier.count)) {
        found = type_at(frame, tracer_address(&tracer, memory));
        if (!found.type && !found.bytes)
            found = type_by_one_register(frame, memory->address);
    }
    vec_free(&earlier);
    vec_free(&tracer.stores);
    frame->tracer = NULL;
    return found;
}

struct typed_access binary_accessed_type(struct binary *binary, uint64_t ip)
{
    struct traced_frame frame = {.binary = binary,
                                 .routine = unit_at(binary, ip) ? binary_routine(binary, ip) : NULL};
    struct typed_access found = {0};
    uint32_t at;
    struct instruction access;
    if (frame.routine && routine_locate(frame.routine, ip, &at) && routine_lift(frame.routine, at, &access) &&
        access.memory.size && !access.string) {
        found = trace(&frame, at, &access.memory, false);
        if (!found.type)
            found = trace(&frame, at, &access.memory, true);
    }
    traced_frame_free(&frame);
    found.inner_index =
        found.type && found.indexed && !found.rough && lies_in_array(found.type, found.offset);
    found.indexed &= !found.inner_index;
    found.embedded = found.type && type_is_embedded(binary, found.type);
    return found;
}

bool binary_link_register(struct binary *binary, uint64_t ip, unsigned *number)
{
    const struct routine *routine = binary_routine(binary, ip);
    struct instruction load;
    uint32_t at;
    if (!routine_locate(routine, ip, &at) || !routine_lift(routine, at, &load) || load.effect_count != 1)
        return false;
    const struct formula *address = &load.memory.address;
    const struct effect *effect = load.effects;
    *number = effect->destination;
    return load.memory.size == sizeof(uint64_t) && address->base.factor == 1 && !load.memory.origin.factor &&
           address->base.source == *number && *number < REGISTER_COUNT &&
           effect->operation == OPERATION_ADD && effect->left.base.source == PSEUDO_MEMORY &&
           !effect->right.base.factor && !effect->right.constant;
}
