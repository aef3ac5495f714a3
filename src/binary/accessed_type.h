/* What the source says about the data that an instruction accesses. */
#ifndef BINARY_ACCESSED_TYPE_H
#define BINARY_ACCESSED_TYPE_H

#include "binary/binary.h"
#include "binary/type_layout.h"

struct typed_access {
    const struct type *type; /* NULL if it is not established */
    uint64_t offset;         /* within that */
    bool indexed;            /* it is an element of an array */
    bool inner_index;        /* instead, the index is that of an array within it, which `offset` leaves out */
    bool bytes;              /* there is none, because the pointer is to char */
    bool rough;              /* its index counts bytes, so `offset` is not known */
    bool embedded;           /* other structs contain the type, so the pointer may be to a member or base */
};

/* The outermost type that the pointer which the instruction at `ip` uses is declared to point to. Slow. */
struct typed_access binary_accessed_type(struct binary *binary, uint64_t ip);
/* Whether the instruction replaces its base register with what it loads, as `node = node->next` does.
 */
bool binary_link_register(struct binary *binary, uint64_t ip, unsigned *number);

#endif
