/* A data type, independent of where it was read from. Typedefs and qualifiers are looked through, and
 * pointers are scalars, so types form a tree. */
#ifndef BINARY_TYPE_H
#define BINARY_TYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TYPE_DEPTH_MAX 64

enum type_kind { TYPE_SCALAR, TYPE_STRUCT, TYPE_UNION, TYPE_ARRAY };

struct type_member {
    const char *name; /* "" for an anonymous member or a base class, whose fields count as the parent's */
    const struct type *type;
    uint64_t offset;
    uint16_t bit_offset, bit_size; /* a bit-field: counted from the lowest bit at `offset`; else 0 */
};

struct type {
    enum type_kind kind;
    const char *name; /* as its language writes it: "struct order", "long[8]", "std::atomic<long>" */
    uint64_t size;    /* 0 for an array of unknown length */
    const struct type *element;
    const struct type_member *members; /* by ascending offset */
    size_t member_count;
    /* Its members follow a "%", and the indices of nested arrays are written innermost first: a(i,j). */
    bool fortran;
    int64_t first_index; /* of an array */
};

#endif
