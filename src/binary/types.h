/* Reads DWARF's types. */
#ifndef BINARY_TYPES_H
#define BINARY_TYPES_H

#include "binary/type_layout.h"
#include "binary/units.h"

/* NULL for void, a function, or a struct that is defined nowhere. */
const struct type *type_from(struct binary *binary, Dwarf_Die *die);
/* The type of a variable or member, or what a function returns. */
const struct type *type_of(struct binary *binary, Dwarf_Die *die);

/* What C++ makes of `new T[n]` when T has a destructor: a count, then the elements from `offset` on. */
const struct type *type_counted_array(struct binary *binary, const struct type *element, uint64_t offset);

/* Fortran passes an argument by its address, which has no type in DWARF. */
const struct type *type_pointer_to(struct binary *binary, const struct type *target);

/* The descriptor of an allocatable or assumed-shape array is one too, to the element and wider than a word.
 */
bool type_is_pointer(const struct type *type);
/* What a pointer or reference points to; NULL for other types and where type_from gives none. */
const struct type *type_pointee(struct binary *binary, const struct type *type);
/* Whether a pointer starts anywhere in it. */
bool type_has_pointers(const struct type *type);
/* The one pointer that starts at `offset` within a type, or NULL. */
const struct type *type_pointer_at(const struct type *type, uint64_t offset);

/* Whether a pointer to it says what lies there, as one to void or char does not. */
static inline bool type_is_informative(const struct type *type)
{
    if (!type)
        return false;
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    return type->size > 1;
}

/* Whether a struct in the unit that defines this one has it as a member or base class. */
bool type_is_embedded(struct binary *binary, const struct type *type);

/* type_names.c */

/* Looks through typedefs and qualifiers; false for void. `alias` gets the last typedef's name, or NULL. */
bool type_peel(struct binary *binary, Dwarf_Die *die, const char **alias);
/* The number of elements along one dimension of an array; 0 if it is not known. */
uint64_t dimension_length(Dwarf_Die *subrange);
const char *type_name(struct binary *binary, Dwarf_Die *die);
int64_t dimension_start(Dwarf_Die *subrange);
const char *array_name(struct binary *binary, enum language language, const char *element, uint64_t length);

#endif
