/* The variables from which the way to a block can start. */
#ifndef BINARY_HOLDERS_ROOTS_H
#define BINARY_HOLDERS_ROOTS_H

#include "binary/expression.h"
#include "binary/holders/slots.h"

struct root {
    struct binary *binary;
    Dwarf_Die variable;
    Dwarf_Die function; /* which may be an inlined call; zeroed for a global */
    const struct slot_layout *layout;
    unsigned inline_depth, scope_depth;
    bool lasts;      /* as long as the program: a global, or one of main's own variables */
    bool starts_set; /* its scope begins once it has its value, as in Rust */
};

/* Where a local variable is during some instructions. */
struct root_location {
    struct span code; /* may be empty: the variable then exists only just before that instruction */
    const struct root *root;
    struct expression expression;
    bool tracked; /* the compiler says that it has its value here, not just its place */
};

struct root_locations {
    const struct root_location *items; /* by ascending start */
    size_t count;
};

/* Compilers' temporaries and the parameters of libraries have names that no author would know. */
bool is_written_name(const char *name);
/* Until its declaration has run, a variable's place on the stack may be another's. */
bool is_declared_by(const struct root *root, uint64_t ip);
bool is_main(Dwarf_Die *function);
/* Those of the function around `address`, and of what it inlines, but not the variables of libraries. */
struct root_locations local_roots(struct holder_finder *finder, struct binary *binary, uint64_t address);
/* The global or thread-local variable that holds an address, and where it starts. */
bool global_root(struct binary *binary, uint64_t address, bool thread_local, struct root *root,
                 uint64_t *start);

#endif
