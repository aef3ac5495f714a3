#include "binary/traced_frame.h"

void traced_frame_start(struct traced_frame *frame, struct tracer *tracer, uint32_t at)
{
    tracer_start(tracer, &frame->terms, frame->binary);
    tracer->tracks_numbers = true;
    struct thread_state state = {.known = 1u << frame->routine->set->stack_register};
    struct activation activation = {.ip = frame->routine->code.start + at, .state = &state};
    AUTO_FREE Dwarf_Frame *rules = unwind_rules(frame->binary, activation.ip);
    activation_apply_rules(&activation, rules);
    frame->has_frame_pointer = !activation.has_frame_address;
}

bool traced_frame_step(struct traced_frame *frame, struct tracer *tracer, uint32_t at)
{
    struct lifted lifted;
    if (!lift_for_tracer(frame->routine, at, &lifted))
        return false;
    /* A variable may hold a computed number as a pointer, so each instruction's are told apart. */
    tracer->number = term_value(&frame->terms, TERM_NUMBER, at + 1);
    tracer_step(tracer, &lifted, at);
    return true;
}

void traced_frame_enter(struct traced_frame *frame, const struct tracer *tracer, uint32_t at)
{
    uint64_t ip = frame->routine->code.start + at;
    frame->tracer = tracer;
    frame->locals.count = frame->pointers.count = 0;
    if (!scopes_at(frame->binary, ip, &frame->scopes))
        return;
    frame->state = tracer_state(tracer);
    frame->activation = activation_at(frame->binary, &frame->scopes, ip, &frame->state);
    frame->activation.read = tracer_read;
    frame->activation.memory = tracer;
    locals_at(&frame->scopes, ip, &frame->locals);
    local_pointers(frame->binary, &frame->activation, &frame->locals, &frame->pointers);
}

void traced_frame_free(struct traced_frame *frame)
{
    table_free(&frame->terms);
    vec_free(&frame->locals);
    vec_free(&frame->pointers);
}

bool is_on_stack(const struct traced_frame *frame, uint64_t address)
{
    const struct instruction_set *set = frame->routine->set;
    struct value_term term = term_of(&frame->terms, address);
    return term.kind == TERM_ENTRY && (term.source == set->stack_register ||
                                       (frame->has_frame_pointer && term.source == set->frame_register));
}

static bool has_inner_array_of_pointers(const struct type *type)
{
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type *member = type->members[i].type;
        if (type_has_pointers(member) && (member->kind == TYPE_ARRAY || has_inner_array_of_pointers(member)))
            return true;
    }
    return false;
}

/* An index may hide the offset of an inner array, so with one the field is known only if there is none. */
static const struct type *pointer_within(const struct type *type, uint64_t offset, bool indexed)
{
    const struct type *element = type;
    while (element && element->kind == TYPE_ARRAY)
        element = element->element;
    if (!element || (indexed && has_inner_array_of_pointers(element)))
        return NULL;
    if (type_is_pointer(element))
        return offset % element->size ? NULL : element;
    return offset < type->size || type_is_open_ended(type) ? type_pointer_at(type, offset) : NULL;
}

static const struct type *pointer_at(struct traced_frame *frame, uint64_t address, bool indexed,
                                     unsigned depth)
{
    enum { DEPTH_MAX = 6 };
    struct binary *binary = frame->binary;
    struct value_term term = term_of(&frame->terms, address);
    uint64_t offset = (uint64_t)value_offset(address);
    struct variable variable;
    if (depth > DEPTH_MAX)
        return NULL;
    if (term.kind == TERM_IMAGE)
        return binary_global(binary, offset, &variable)
                   ? pointer_within(variable.type, offset - variable.start, indexed)
                   : NULL;
    if (is_on_stack(frame, address))
        return local_at_address(binary, &frame->activation, &frame->locals, address, &variable)
                   ? pointer_within(variable.type, address - variable.start, indexed)
                   : NULL;
    if (term.kind == TERM_INDEXED)
        return pointer_at(frame, term.source + offset, true, depth + 1);
    const struct type *found = NULL;
    VEC_EACH (pointer, &frame->pointers)
        if (!found && same_base(pointer->value, address))
            found = pointer_within(type_pointee(binary, pointer->type), address - pointer->value, indexed);
    if (!found && term.kind == TERM_LOADED)
        return pointer_within(type_pointee(binary, pointer_at(frame, term.source, false, depth + 1)), offset,
                              indexed);
    /* The pointer may have been stored in a field on the way here. */
    bool has_no_source = term.kind == TERM_ENTRY || term.kind == TERM_OPAQUE;
    VEC_EACH (store, &frame->tracer->stores)
        if (!found && has_no_source && depth < 2 && same_base(store->value, address) &&
            !same_base(store->address, address))
            found = pointer_within(type_pointee(binary, pointer_at(frame, store->address, false, depth + 1)),
                                   address - store->value, indexed);
    return found;
}

const struct type *traced_pointer_at(struct traced_frame *frame, uint64_t address)
{
    return pointer_at(frame, address, false, 0);
}
