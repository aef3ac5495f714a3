#include "binary/traced_frame.h"

/* The frame pointer points into that stack too, if the unwind rules use one. */
void traced_frame_start(struct traced_frame *frame, struct tracer *tracer, uint64_t ip)
{
    const struct instruction_set *set = frame->routine->set;
    tracer_start(tracer, &frame->origins);
    tracer->registers[set->stack_register] = new_value(&frame->origins, ORIGIN_STACK, 0);
    struct thread_state state = {.known = 1u << set->stack_register};
    struct activation activation = {.ip = ip, .state = &state};
    AUTO_FREE Dwarf_Frame *rules = unwind_rules(frame->binary, ip);
    activation_apply_rules(&activation, rules);
    if (!activation.has_frame_address)
        tracer->registers[set->frame_register] = new_value(&frame->origins, ORIGIN_STACK, 0);
}

static bool read_traced(void *tracer, uint64_t address, uint64_t *value)
{
    *value = tracer_load(tracer, address);
    return true;
}

void traced_frame_enter(struct traced_frame *frame, struct tracer *tracer, uint64_t ip)
{
    frame->tracer = tracer;
    frame->locals.count = frame->pointers.count = 0;
    if (!scopes_at(frame->binary, ip, &frame->scopes))
        return;
    frame->state.known = UINT32_MAX;
    memcpy(frame->state.registers, tracer->registers, sizeof tracer->registers);
    frame->activation = activation_at(frame->binary, &frame->scopes, ip, &frame->state);
    frame->activation.read = read_traced;
    frame->activation.memory = tracer;
    locals_at(&frame->scopes, ip, &frame->locals);
    local_pointers(frame->binary, &frame->activation, &frame->locals, &frame->pointers);
}

void traced_frame_free(struct traced_frame *frame)
{
    vec_free(&frame->origins.list);
    vec_free(&frame->locals);
    vec_free(&frame->pointers);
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
    enum { HOPS_MAX = 6 };
    struct binary *binary = frame->binary;
    struct origin origin = origin_of(&frame->origins, address);
    uint64_t offset = (uint64_t)offset_of(address);
    struct variable variable;
    if (depth > HOPS_MAX)
        return NULL;
    switch (origin.kind) {
    case ORIGIN_CONSTANT:
        return binary_global(binary, address, &variable)
                   ? pointer_within(variable.type, address - variable.start, indexed)
                   : NULL;
    case ORIGIN_STACK:
        return local_at_address(binary, &frame->activation, &frame->locals, address, &variable)
                   ? pointer_within(variable.type, address - variable.start, indexed)
                   : NULL;
    case ORIGIN_INDEXED:
        return pointer_at(frame, origin.source + offset, true, depth + 1);
    default:
        break;
    }
    const struct type *found = NULL;
    VEC_EACH (pointer, &frame->pointers)
        if (!found && same_origin(pointer->value, address))
            found = pointer_within(type_pointee(binary, pointer->type), address - pointer->value, indexed);
    if (!found && origin.kind == ORIGIN_LOADED)
        found = pointer_within(type_pointee(binary, pointer_at(frame, origin.source, false, depth + 1)),
                               offset, indexed);
    /* The pointer may have been stored in a field on the way here. */
    for (size_t i = 0; !found && origin.kind == ORIGIN_UNKNOWN && i < frame->tracer->store_count; i++) {
        const struct store *store = &frame->tracer->stores[i];
        if (same_origin(store->value, address) && !same_origin(store->address, address) && depth < 2)
            found = pointer_within(type_pointee(binary, pointer_at(frame, store->address, false, depth + 1)),
                                   address - store->value, indexed);
    }
    /* An index added to the address of a global array. */
    if (!found && binary_global(binary, offset, &variable) && variable.type &&
        variable.type->kind == TYPE_ARRAY)
        found = pointer_within(variable.type, offset - variable.start, true);
    return found;
}

const struct type *traced_pointer_at(struct traced_frame *frame, uint64_t address)
{
    return pointer_at(frame, address, false, 0);
}
