/* What lies where within a type. Each unit has its own copy of a type, so they are compared by name and size.
 */
#ifndef BINARY_TYPE_LAYOUT_H
#define BINARY_TYPE_LAYOUT_H

#include "binary/type.h"

/* Whether it ends in an array of unknown length. */
bool type_is_open_ended(const struct type *type);
/* Whether `outer` is `inner`, or surely has one at `offset`. */
bool type_holds(const struct type *outer, uint64_t offset, const struct type *inner);

/* For these, any member of a union will do, and any scalar of the same size. */
bool type_may_hold_at(const struct type *outer, uint64_t offset, const struct type *inner);
bool array_may_hold_at(const struct type *element, uint64_t offset, const struct type *inner);
bool type_contains(const struct type *outer, const struct type *inner);

#endif
