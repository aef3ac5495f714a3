/* Finds entries in DWARF without reading all of it: only the units that are asked about get indexed. */
#ifndef BINARY_UNITS_H
#define BINARY_UNITS_H

#include "binary/die.h"
#include "binary/internal.h"

enum { NESTING_MAX = 128 };

/* A function, namespace or type that has entries inside it. */
struct container {
    struct span span; /* of the addresses of those entries in our memory */
    Dwarf_Die die;
    size_t parent; /* its index + 1; 0 at the top */
};

struct function_range {
    struct span span;
    Dwarf_Die die;
};

struct unit {
    Dwarf_Die root;    /* has the lines; for split DWARF, the skeleton */
    struct span bytes; /* within .debug_info */
    bool indexed;
    VEC(struct container) containers;
    VEC(struct function_range) functions;
    VEC(Dwarf_Die) codeless; /* functions that were defined, and then dropped or merged into another */
    /* The linker leaves the lines of dropped code at address 0, from where they reach this far. */
    uint64_t dropped_end;
};

struct unit_range {
    struct span span;
    struct unit *unit;
    size_t order;
};

/* An address that some bytes of a unit seem to mention. */
struct mention {
    struct span span;
    struct unit *unit;
};

struct variable_die {
    uint64_t key; /* from variable_key */
    Dwarf_Die die;
};

struct debug_index {
    VEC(struct unit *) units; /* those of the main file, in its order */
    VEC(struct unit_range) ranges;
    struct table by_handle;
    struct table variables; /* of the indexed units */
    /* search.c */
    bool mentions_read;
    VEC(struct mention) mentions;
    uint64_t search_cost;
    struct table merges;       /* merged_code.c */
    struct table region_names; /* function_names.c */
};

static inline uint64_t variable_key(uint64_t address, bool thread_local)
{
    return thread_local ? ~address : address;
}

/* NULL if the binary has no usable DWARF. */
struct debug_index *debug_index(struct binary *binary);
void debug_index_free(struct debug_index *index);
void unit_index(struct binary *binary, struct unit *unit);
/* The indexed unit that an entry belongs to, or NULL. */
struct unit *unit_of(struct binary *binary, Dwarf_Die *die);
/* The indexed unit that describes the code at `address`, or NULL. */
struct unit *unit_at(struct binary *binary, uint64_t address);
/* The function, namespace or type in which `die` is declared. */
bool die_container(struct binary *binary, Dwarf_Die *die, Dwarf_Die *container);
/* With its containers: "geometry::mesh::area". NULL if it has no name. */
const char *die_qualified_name(struct binary *binary, Dwarf_Die *die);

/* search.c */

/* The variable that starts at an address, or at an offset in the thread-local block. */
bool find_variable(struct binary *binary, uint64_t address, bool thread_local, Dwarf_Die *variable);
/* Replaces the declaration of a struct with its definition in another unit. */
bool find_definition(struct binary *binary, Dwarf_Die *type);
/* The definition of the function whose symbol is `symbol`, wherever the linker left its code. */
bool find_function(struct binary *binary, const char *symbol, Dwarf_Die *function);

/* scopes.c */

/* What surrounds an instruction: a function, then its blocks and inlined calls, outermost first. */
struct scopes {
    struct unit *unit; /* may be known even if no function is */
    Dwarf_Die dies[NESTING_MAX];
    size_t count;
    Dwarf_Die merged_call; /* a further inlined call, whose entry may describe another function; or zeroed */
};

/* False in code that several functions share, too: its variables may be those of the wrong one. */
bool scopes_at(struct binary *binary, uint64_t address, struct scopes *scopes);
/* The function that the source calls at `call`, an address within a call or the start of a tail jump. */
bool called_function(struct binary *binary, uint64_t call, Dwarf_Die *callee);

/* source_lines.c */

/* NULL if it is not known. */
const char *declaring_file(Dwarf_Die *function);
/* Where the code at `address` came from, given its scopes. */
struct frame place_of_code(struct binary *binary, struct scopes *scopes, uint64_t address);
/* The same from the lines of one function alone, where those of others lie over them. */
struct frame place_in_function(struct binary *binary, struct unit *unit, Dwarf_Die *function,
                               uint64_t address);
struct frame place_of_call(struct binary *binary, struct unit *unit, Dwarf_Die *inlined);

/* function_names.c */

/* The name of a function or inlined call; NULL if it has none. */
const char *function_name(struct binary *binary, Dwarf_Die *function);

#endif
