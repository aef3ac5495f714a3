#include "resolve/place_types.h"

enum { POINTER_SEARCH_TRIES = 4, BLOCK_HEADER_MAX = 256 };

/* Evaluating the variables in scope is slow, so an instruction where it keeps failing is left alone. */
struct pointer_search {
    struct instruction_key key;
    uint32_t failures;
};

static bool fills_block(const struct type *type, uint64_t size, uint64_t offset)
{
    if (!type || !type->size || size < type->size)
        return false;
    uint64_t spare = size % type->size;
    bool rounded_up = size % 4096 == 0 || (size % 64 == 0 && spare < 64);
    return !spare || type_is_open_ended(type) || (rounded_up && offset < size - spare);
}

/* As in `table[i].field`, where nothing is known of the block. A large one begins where its mapping does, and
 * the instruction adds the field's offset. */
static const struct type *type_of_mapped_array(const struct accessor *accessor, struct place *place)
{
    const struct range *range = range_map_find(&accessor->thread->process->mappings, place->address);
    struct variable first;
    if (!range ||
        !binary_pointer_below(accessor->ip.binary, accessor->ip.address, accessor->state, place->address,
                              &first) ||
        !first.type->member_count || first.start - range->start > BLOCK_HEADER_MAX ||
        (place->address - first.start) % first.size != (uint64_t)accessor->displacement)
        return NULL;
    place_within(place, first.start, range->end - first.start);
    return first.type;
}

const struct type *type_by_pointers(struct places *places, const struct accessor *accessor,
                                    const struct heap_block *block, struct place *place)
{
    if (!accessor->state || !accessor->ip.binary)
        return NULL;
    struct instruction_key key = {accessor->ip.binary, accessor->ip.address};
    struct pointer_search *search = CACHE_ROW(&places->pointer_searches, struct pointer_search, &key, NULL);
    if (!journal_check(places->journal, search) || search->failures >= POINTER_SEARCH_TRIES)
        return NULL;
    const struct type *type = block ? binary_pointed_type(accessor->ip.binary, accessor->ip.address,
                                                          accessor->state, block->address, block->size)
                                    : NULL;
    struct variable pointee;
    if (!type || !fills_block(type, block->size, place->offset)) {
        type = NULL;
        if (binary_pointee(accessor->ip.binary, accessor->ip.address, accessor->state, place->address,
                           &pointee)) {
            type = pointee.type;
            place_within(place, pointee.start, pointee.size);
        } else if (!block) {
            type = type_of_mapped_array(accessor, place);
        }
    }
    search->failures = type ? 0 : search->failures + 1;
    return type;
}

const struct type *type_outside_blocks(struct places *places, const struct accessor *accessor,
                                       struct place *place)
{
    const struct type *type = type_by_pointers(places, accessor, NULL, place);
    if (type || !accessor->state || accessor->base_only)
        return type;
    struct typed_access access = accessed_type(&places->elements, accessor);
    if (!access.type || access.embedded)
        return NULL;
    place_within(place, place->address - access.offset, access.type->size);
    return access.type;
}

static const struct type *place_in_element(struct place *place, struct element element, uint64_t end)
{
    if (element.array_start)
        place_within(place, element.array_start, end - element.array_start);
    else if (element.type)
        place_within(place, element.start, element.type->size);
    return element.type;
}

/* The allocation says what a block is an array of, unless the access knows better. */
const struct type *type_in_block(struct places *places, const struct accessor *accessor,
                                 const struct site *site, const struct heap_block *block, struct place *place)
{
    const struct type *declared = fills_block(site->type, block->size, place->offset) ? site->type : NULL;
    uint64_t end = block->address + block->size;
    struct element element =
        element_at(&places->elements, accessor, place->address, block->address, end, declared);
    const struct type *whole =
        site->entry.pool || (declared && declared->size > block->size / 2)
            ? NULL
            : whole_block_type(&places->elements, site->object, block->address, block->size, element);
    if (whole && place->offset < whole->size)
        return whole;
    bool agrees = declared && (!element.type || element_fits(element, declared, block->address));
    bool is_header = declared && type_is_open_ended(declared);
    if (agrees && element.type && !is_header)
        element =
            (struct element){.type = declared,
                             .start = place->address - place->offset % declared->size,
                             .array_start = block->address,
                             .array_name = element.array_start == block->address ? element.array_name : NULL};
    uint32_t part =
        agrees && element.type && is_header
            ? 0
            : pool_part(&places->pools, site, block, is_header ? NULL : declared, place->address, &element);
    if (part) {
        place->object = part;
        return place_in_element(place, element, end);
    }
    if (agrees || (declared && !element.type->member_count && !is_header))
        return declared;
    const struct type *type = declared ? NULL : type_by_pointers(places, accessor, block, place);
    return type && (!element.type || type_contains(type, element.type))
               ? type
               : place_in_element(place, element, end);
}

void type_lost_place(struct places *places, const struct accessor *accessor, struct place *place)
{
    struct typed_access access = accessed_type(&places->elements, accessor);
    place->variable = variable_id(&places->dictionary, NULL, access.type);
    place->offset = access.offset;
    place->extent = access.type ? access.type->size : 0;
}
