/* Finds the type of the data at a place. */
#ifndef RESOLVE_PLACE_TYPES_H
#define RESOLVE_PLACE_TYPES_H

#include "resolve/places.h"

static inline void place_within(struct place *place, uint64_t start, uint64_t size)
{
    place->offset = place->address - start;
    place->extent = size;
}

/* These give NULL if it is not known. Where the type is not that of the whole block, they narrow the place to
 * the struct or array that has it. In a pool, the first also sets the object to the type's part. */
const struct type *type_in_block(struct places *places, const struct accessor *accessor,
                                 const struct site *site, const struct heap_block *block,
                                 struct place *place);
/* By the pointers in scope at the access. `block` may be NULL. */
const struct type *type_by_pointers(struct places *places, const struct accessor *accessor,
                                    const struct heap_block *block, struct place *place);
/* By those, or else by the instruction. */
const struct type *type_outside_blocks(struct places *places, const struct accessor *accessor,
                                       struct place *place);

/* For an access whose address is lost: the type and the offset in it, as far as the code tells. */
void type_lost_place(struct places *places, const struct accessor *accessor, struct place *place);

#endif
