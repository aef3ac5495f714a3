/* Finds fields in a type. */
#ifndef ANALYZE_LAYOUT_H
#define ANALYZE_LAYOUT_H

#include "analyze/profile.h"

/* The struct or scalar that a type is an array of; the type itself if it is none. */
const struct type *element_of(const struct type *type);

/* The struct or union that an object is, or is an array of; NULL if it is neither. */
const struct type *struct_of(const struct object *object);
/* Whether a field is one of the object's own type, and begins in these bytes of it. */
bool is_field_within(const struct object *object, const struct field *field, uint64_t offset, uint64_t size);

/* It has no size, or ends in an array of unknown length, so a block holds one of it. */
bool is_open_ended(const struct type *type);

/* The same byte in the first element of every array on the way, the block itself being one. */
uint64_t fold_offset(const struct type *type, uint64_t offset);
/* The quick first step of that: only the outermost arrays are folded. */
uint64_t offset_in_element(const struct type *type, uint64_t offset);

/* "." or Fortran's "%". `type` may be NULL. */
const char *member_separator(const struct type *type);

struct leaf {
    char name[256];        /* "head.next", "items[].key"; "" for a plain scalar or array of them */
    char path[256];        /* with indices: "[3].items[7].key" */
    uint64_t offset, size; /* folded */
};

/* The field that an access of `size` bytes begins in. Where that is ambiguous, as in a union or among
 * bit-fields, the name lists the candidates: "a|b". False for padding. `extent` is the block's size. */
bool leaf_at(const struct reading *reading, uint64_t offset, uint64_t size, uint64_t extent,
             struct leaf *leaf);

/* A stretch of a struct: a field, or a hole if `name` is NULL. */
struct segment {
    const char *name, *type;
    uint64_t offset, size;
    struct sample_sum samples;
    bool flexible; /* an array of unknown length; `size` is that of one element */
};
typedef VEC(struct segment) segment_list;

/* One element of an object, with the samples of each field. Nested structs are opened where they have any. */
struct layout {
    const struct type *element;
    segment_list segments;
    struct arena names;
};

/* The object must be of a struct. False when out of memory; free the layout then too. */
bool lay_out(const struct object *object, struct layout *layout);
void layout_free(struct layout *layout);
/* NULL if it has no samples. */
const struct field *hottest_field_in(const struct object *object, const struct segment *segment);

#endif
