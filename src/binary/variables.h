/* The variables of a running function. */
#ifndef BINARY_VARIABLES_H
#define BINARY_VARIABLES_H

#include "binary/expression.h"
#include "binary/types.h"

struct local {
    Dwarf_Die die;
    struct expression location;
    size_t scope; /* its index in the scopes */
    bool tracked; /* the location is given for some instructions, not for the whole scope */
};

typedef VEC(struct local) local_list;

/* Replaces `locals` with the variables and parameters in `scopes` that have a location at `ip`. */
void locals_at(struct scopes *scopes, uint64_t ip, local_list *locals);
/* The frame of `state` stopped at `ip`, in the function that `scopes` begins with. */
struct activation activation_at(struct binary *binary, struct scopes *scopes, uint64_t ip,
                                const struct thread_state *state);

/* A pointer that a local variable is or holds. */
struct held_pointer {
    const struct type *type;
    uint64_t value;
    struct local *local;
    uint64_t offset; /* within that */
};

typedef VEC(struct held_pointer) pointer_list;

/* Replaces `pointers` with those of `locals` whose values can be read. */
void local_pointers(struct binary *binary, const struct activation *activation, const local_list *locals,
                    pointer_list *pointers);
/* The one of `locals` that lies at `address`. */
bool local_at_address(struct binary *binary, const struct activation *activation, const local_list *locals,
                      uint64_t address, struct variable *variable);

#endif
