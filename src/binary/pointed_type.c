/* What the pointers of a running function say about the memory that it works on. */
#include "binary/variables.h"

struct frame_pointers {
    local_list locals;
    pointer_list pointers;
};

static void frame_pointers_free(struct frame_pointers *frame)
{
    vec_free(&frame->locals);
    vec_free(&frame->pointers);
}

#define AUTO_POINTERS __attribute__((cleanup(frame_pointers_free)))

static void read_pointers(struct binary *binary, uint64_t ip, const struct thread_state *state,
                          struct frame_pointers *frame)
{
    struct scopes scopes;
    if (binary->architecture == ARCHITECTURE_OTHER || !scopes_at(binary, ip, &scopes))
        return;
    struct activation activation = activation_at(binary, &scopes, ip, state);
    locals_at(&scopes, ip, &frame->locals);
    local_pointers(binary, &activation, &frame->locals, &frame->pointers);
}

/* A pointer to a member or a base class fits many blocks by chance. So a type that others embed, as any
 * scalar is, counts only if it fills the block, or if the pointer is to the start of a large one. */
static bool describes_block(struct binary *binary, const struct held_pointer *pointer,
                            const struct type *type, struct span block)
{
    enum { LARGE_BLOCK = 1024, MANY = 16 };
    uint64_t offset = pointer->value - block.start;
    if (type_is_open_ended(type))
        return offset == 0 && type->size <= block.size;
    if (offset % type->size || block.size % type->size)
        return false;
    if (type->size == block.size)
        return true;
    /* A derived class may be in a unit that we have not seen. */
    bool is_this = dwarf_hasattr_integrate(&pointer->local->die, DW_AT_artificial) ||
                   strcmp(dwarf_diename(&pointer->local->die) ?: "", "self") == 0;
    bool large = block.size >= LARGE_BLOCK && block.size / type->size >= MANY;
    if (type_is_embedded(binary, type))
        return offset == 0 && large && !(is_this && type_is_pointer(type_of(binary, &pointer->local->die)));
    return large || !is_this;
}

const struct type *binary_pointed_type(struct binary *binary, uint64_t ip, const struct thread_state *state,
                                       uint64_t block_address, uint64_t block_size)
{
    AUTO_POINTERS struct frame_pointers frame = {0};
    read_pointers(binary, ip, state, &frame);
    struct span block = {block_address, block_size};
    const struct type *best = NULL;
    VEC_EACH (pointer, &frame.pointers) {
        const struct type *type =
            span_holds(block, pointer->value) ? type_pointee(binary, pointer->type) : NULL;
        if (type && type_is_informative(type) && type->size > (best ? best->size : 0) &&
            describes_block(binary, pointer, type, block))
            best = type;
    }
    if (!best)
        return NULL;
    /* Every other pointer into the block must agree. */
    VEC_EACH (pointer, &frame.pointers) {
        const struct type *type =
            span_holds(block, pointer->value) ? type_pointee(binary, pointer->type) : NULL;
        uint64_t offset = pointer->value - block_address;
        if (type_is_informative(type) &&
            !type_holds(best, type_is_open_ended(best) ? offset : offset % best->size, type))
            return NULL;
    }
    return best;
}

bool binary_pointee(struct binary *binary, uint64_t ip, const struct thread_state *state, uint64_t address,
                    struct variable *variable)
{
    AUTO_POINTERS struct frame_pointers frame = {0};
    read_pointers(binary, ip, state, &frame);
    *variable = (struct variable){0};
    VEC_EACH (pointer, &frame.pointers) {
        enum { STRUCT_SIZE_MAX = 1 << 30 };
        const struct type *type =
            address - pointer->value < STRUCT_SIZE_MAX ? type_pointee(binary, pointer->type) : NULL;
        if (type && type->member_count && address - pointer->value < type->size &&
            type->size > variable->size)
            *variable = (struct variable){dwarf_diename(&pointer->local->die), pointer->value, type->size,
                                          type, NULL};
    }
    return variable->type;
}

bool binary_pointer_below(struct binary *binary, uint64_t ip, const struct thread_state *state,
                          uint64_t address, struct variable *variable)
{
    AUTO_POINTERS struct frame_pointers frame = {0};
    read_pointers(binary, ip, state, &frame);
    *variable = (struct variable){0};
    VEC_EACH (pointer, &frame.pointers) {
        if (pointer->value > address || pointer->value < variable->start)
            continue;
        const struct type *type = type_pointee(binary, pointer->type);
        uint64_t size =
            type && type_is_informative(type) && !type->element && !type_is_open_ended(type) ? type->size : 0;
        if (pointer->value > variable->start || size > variable->size)
            *variable =
                (struct variable){dwarf_diename(&pointer->local->die), pointer->value, size, type, NULL};
    }
    return variable->size;
}
