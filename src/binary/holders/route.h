/* The way from a variable to a block, as offsets, and its spelling in the program's language. */
#ifndef BINARY_HOLDERS_ROUTE_H
#define BINARY_HOLDERS_ROUTE_H

#include "binary/holders/roots.h"

enum { HOPS_MAX = 5 };

/* Add the offset, and load the pointer that is there. */
struct hop {
    int64_t offset;
    bool indexed; /* an unknown index is added too */
};

struct route {
    struct hop hops[HOPS_MAX];
    size_t count;
};

struct spelling {
    struct holder holder;            /* without its function and type */
    Dwarf_Die last_named;            /* the variable or member */
    const struct pointer_slot *last; /* the pointer to the block; NULL if the variable is the block */
};

/* The first hop is within the variable. False unless the types have a pointer at each hop. */
bool spell_route(struct holder_finder *finder, const struct root *root, const struct route *route,
                 struct spelling *spelling);
struct holder holder_of(const struct root *root, const struct spelling *spelling);

/* What C++'s `this` or Rust's `self` points to; NULL for a function that has none. */
const struct slot_layout *class_of_method(struct holder_finder *finder, struct binary *binary,
                                          Dwarf_Die *method);

#endif
