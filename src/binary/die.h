/* Questions about one DWARF entry. */
#ifndef BINARY_DIE_H
#define BINARY_DIE_H

#include "base/util.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// NOLINTBEGIN(bugprone-macro-parentheses): `child` is being declared
#define DIE_EACH_CHILD(child, parent)                                                                        \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) == 0 ? &child : NULL; more_;                  \
         more_ = dwarf_siblingof(&child, &child) == 0 ? &child : NULL)
// NOLINTEND(bugprone-macro-parentheses)

/* These look in the entry's abstract origin and specification too. `result` may be `die`. */
static inline const char *die_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *result)
{
    Dwarf_Attribute attribute;
    Dwarf_Die found;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), &found))
        return false;
    *result = found;
    return true;
}

static inline uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number : fallback;
}

/* The name that the linker knows a function by; "" if it has none. */
static inline const char *die_symbol(Dwarf_Die *die)
{
    return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name) ?: dwarf_diename(die) ?: "";
}

static inline bool is_record_tag(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static inline bool is_pointer_tag(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

/* Its type, without typedefs and qualifiers. False for void. */
static inline bool die_peeled_type(Dwarf_Die *die, Dwarf_Die *type)
{
    return die_follow(die, DW_AT_type, type) && dwarf_peel_type(type, type) == 0;
}

/* Steps from an inlined call or a definition towards the declaration. */
static inline bool die_to_origin(Dwarf_Die *die)
{
    return die_follow(die, DW_AT_abstract_origin, die) || die_follow(die, DW_AT_specification, die);
}

enum language { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_RUST, LANGUAGE_FORTRAN, LANGUAGE_OTHER };
enum language die_language(Dwarf_Die *die);
/* The first template argument that is a type. */
bool die_template_argument(Dwarf_Die die, Dwarf_Die *type);
/* A variable's address, or its offset in the thread-local block. False for a local one. */
bool static_location(Dwarf_Die *die, uint64_t *address, bool *thread_local);

#endif
