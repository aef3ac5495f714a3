/* The places in a type that can point to a heap block, and how the program's author writes them. */
#ifndef BINARY_HOLDERS_SLOTS_H
#define BINARY_HOLDERS_SLOTS_H

#include "binary/holders/holders.h"
#include "binary/units.h"

enum slot_kind {
    SLOT_POINTER,   /* smart ones too */
    SLOT_REFERENCE, /* members of its target follow a dot */
    SLOT_SEQUENCE,  /* a container's pointer to its elements */
    SLOT_NODES,     /* a container's pointer into its own structure, which is not followed */
    SLOT_ARRAY,     /* no pointer itself: elements that have slots lie here */
};

struct pointer_slot {
    enum slot_kind kind;
    uint64_t offset, size;
    const char *path; /* ".grid.cells", without a container's insides */
    bool in_container;
    bool in_union;    /* with other pointers, so `path` ends at the union */
    bool marks_end;   /* it may point just past its block, and so at the next one */
    Dwarf_Die member; /* the last one in `path` */
    Dwarf_Die target; /* the type pointed to, or an array's element; zeroed if unknown */
};

struct slot_layout {
    uint64_t size;
    const char *name; /* unqualified; "" if it has none */
    bool is_record, is_polymorphic;
    const struct pointer_slot *slots;
    size_t count;
};

/* Never NULL: void, and a type that cannot be read, have no size and no slots. */
const struct slot_layout *layout_of_type(struct holder_finder *finder, struct binary *binary, Dwarf_Die type);
const struct slot_layout *layout_of_variable(struct holder_finder *finder, struct binary *binary,
                                             Dwarf_Die *variable);

/* Whether it is declared in a namespace of the language's own library. */
bool is_library_entry(struct binary *binary, Dwarf_Die *die);

#endif
