#include "resolve/elements.h"

/* Evaluating the variables in scope is slow, so each instruction gets only so many looks. */
enum { LOOKS_MAX = 8, REPEATS_FOR_ARRAY = 2 };

struct typed_access_row {
    struct instruction_key key;
    bool seen, examined;
    uint8_t looks, repeats;
    struct typed_access access;
    /* The last look: the address, the memory that held it, and the nearest pointer below it. */
    uint64_t address, memory;
    struct variable array;
};

struct whole_row {
    uint32_t key; /* the site's object */
    bool mixed;   /* its blocks are of several types */
    const struct type *type;
};

void elements_clear(struct elements *elements)
{
    table_free(&elements->instructions);
    table_free(&elements->sites);
}

static struct typed_access_row *examine(struct elements *elements, const struct accessor *accessor,
                                        bool at_once)
{
    struct binary *binary = accessor->instruction ? accessor->ip.binary : NULL;
    struct instruction_key key = {binary, accessor->instruction - accessor->ip.bias};
    struct typed_access_row *row =
        binary ? CACHE_ROW(&elements->instructions, struct typed_access_row, &key, NULL) : NULL;
    if (!row)
        return NULL;
    if (!row->examined && (at_once || row->seen)) {
        row->examined = true;
        row->access = binary_accessed_type(binary, key.address);
    }
    row->seen = true;
    return row->examined ? row : NULL;
}

/* The code alone tells the struct and the offset in it. */
static bool is_settled(struct typed_access access)
{
    return access.type && !access.rough && access.type->member_count;
}

struct typed_access accessed_type(struct elements *elements, const struct accessor *accessor)
{
    const struct typed_access_row *row = examine(elements, accessor, true);
    return row && is_settled(row->access) ? row->access : (struct typed_access){0};
}

/* A loop often keeps the array's address only in a variable, and steps a register of its own through it. The
 * code then says nothing, but each access is at the same offset in an element. */
static bool repeats_offset(const struct typed_access_row *row, struct variable array, uint64_t address)
{
    return array.type == row->array.type && array.start == row->array.start && array.type->member_count &&
           address != row->address &&
           (address - array.start) % array.size == (row->address - array.start) % array.size;
}

static bool is_pointer_usable(struct typed_access access, struct variable array, uint64_t memory)
{
    bool contradicts = access.type && access.type->member_count && access.type != array.type;
    return array.type && array.start >= memory && !contradicts;
}

static void look_for_array(struct typed_access_row *row, const struct accessor *accessor, uint64_t address,
                           uint64_t memory)
{
    struct typed_access *access = &row->access;
    struct variable array;
    bool found =
        binary_pointer_below(accessor->ip.binary, accessor->ip.address, accessor->state, address, &array) &&
        is_pointer_usable(*access, array, memory);
    uint64_t offset = found ? (address - array.start) % array.size : 0;
    bool undecided = found && !is_settled(*access), same_type = found && access->type == array.type;
    row->repeats = undecided && !same_type && repeats_offset(row, array, address) ? row->repeats + 1 : 0;
    if (undecided && (same_type ? access->indexed : row->repeats >= REPEATS_FOR_ARRAY))
        *access = (struct typed_access){.type = array.type,
                                        .offset = offset,
                                        .indexed = true,
                                        .embedded = !array.type->member_count && array.start == memory};
    row->array = undecided || (found && offset == access->offset) ? array : (struct variable){0};
    row->looks++;
    row->address = address;
    row->memory = memory;
}

struct element element_at(struct elements *elements, const struct accessor *accessor, uint64_t address,
                          uint64_t start, uint64_t end, bool has_type)
{
    struct typed_access_row *row = examine(elements, accessor, !has_type);
    if (!row)
        return (struct element){0};
    const struct typed_access *access = &row->access;
    if (accessor->base_only)
        return (struct element){.type = access->indexed || access->inner_index ? access->type : NULL,
                                .start = address,
                                .array_start = access->indexed ? address : 0,
                                .doubtful = access->type && !access->type->member_count ? address == start
                                                                                        : access->embedded};
    bool has_array = row->array.type && row->array.type == access->type && access->indexed &&
                     row->memory == start && row->array.start <= address &&
                     (address - row->array.start) % row->array.size == access->offset;
    bool needs_array = access->indexed || (!is_settled(*access) && !access->bytes);
    if (needs_array && !has_array && accessor->state && row->looks < LOOKS_MAX) {
        look_for_array(row, accessor, address, start);
        has_array = row->array.type && row->array.type == access->type && access->indexed;
    }
    struct variable whole;
    if (access->inner_index && accessor->state &&
        binary_pointee(accessor->ip.binary, accessor->ip.address, accessor->state, address, &whole) &&
        whole.start >= start && type_contains(whole.type, access->type))
        return (struct element){.type = whole.type, .start = whole.start, .doubtful = access->embedded};
    /* A lone pointer to a scalar may be to any field. */
    if (!is_settled(*access) && !has_array)
        return (struct element){0};
    /* A struct that has a block to itself may be allocated without the members that it does not use. */
    if (address - start < access->offset ||
        (address - start > access->offset && end - (address - access->offset) < access->type->size))
        return (struct element){0};
    return (struct element){.type = access->type,
                            .start = address - access->offset,
                            .array_start = has_array ? row->array.start : 0,
                            .array_name = has_array ? row->array.name : NULL,
                            .doubtful = access->embedded,
                            .shifted = access->inner_index};
}

bool element_fits(struct element element, const struct type *outer, uint64_t start)
{
    return element.shifted ? type_contains(outer, element.type)
                           : array_may_hold_at(outer, element.start - start, element.type);
}

const struct type *whole_block_type(struct elements *elements, uint32_t object, uint64_t start, uint64_t size,
                                    struct element element)
{
    const struct type *type = element.type;
    bool is_whole =
        type && type->member_count && element.start == start && !element.array_start && size / 2 < type->size;
    struct whole_row *row = is_whole ? LASTING_ROW(&elements->sites, struct whole_row, &object, NULL)
                                     : TABLE_FIND(&elements->sites, &object);
    if (!row)
        return NULL;
    if (is_whole && row->type && strcmp(type->name, row->type->name) != 0)
        row->mixed |= !type_contains(type, row->type) && !type_contains(row->type, type);
    if (is_whole && (!row->type || type->size > row->type->size))
        row->type = type;
    bool accounted = !type || element.start == start || element_fits(element, row->type, start);
    return !row->mixed && accounted && size / 2 < row->type->size ? row->type : NULL;
}
