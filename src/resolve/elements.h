/* Finds the struct or array element that an access is to, from the code that makes it. */
#ifndef RESOLVE_ELEMENTS_H
#define RESOLVE_ELEMENTS_H

#include "binary/accessed_type.h"
#include "resolve/locals.h"

struct element {
    const struct type *type; /* NULL if it is not known */
    uint64_t start;
    uint64_t array_start;   /* 0 unless it is in an array whose start is known */
    const char *array_name; /* of the variable that points there, or NULL */
    /* It may be a member of something larger, or another view of the same bytes. */
    bool doubtful;
    bool shifted; /* `start` is too high by the index of an array within it */
};

/* What each instruction accesses. A zeroed one is empty. */
struct elements {
    struct table instructions, sites;
};

/* Releases all that it holds, which points into binaries. It stays usable. */
void elements_clear(struct elements *elements);

/* By the code alone. */
struct typed_access accessed_type(struct elements *elements, const struct accessor *accessor);
/* `address` lies in the memory from `start` to `end`. If that `has_type` already, an instruction that is seen
 * only once is not examined. */
struct element element_at(struct elements *elements, const struct accessor *accessor, uint64_t address,
                          uint64_t start, uint64_t end, bool has_type);
/* A small block is often allocated and passed around as its header. Gives the largest struct that has been
 * seen to make up a whole block of `object`, where that accounts for `element`; else NULL. */
const struct type *whole_block_type(struct elements *elements, uint32_t object, uint64_t start, uint64_t size,
                                    struct element element);
/* Whether it can be part of an array of `outer` that begins at `start`. */
bool element_fits(struct element element, const struct type *outer, uint64_t start);

#endif
