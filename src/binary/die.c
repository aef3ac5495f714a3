#include "binary/die.h"

enum language die_language(Dwarf_Die *die)
{
    enum { LANG_CXX_17 = 0x2a, LANG_CXX_20 = 0x2b, LANG_C17 = 0x2c, LANG_FORTRAN_18 = 0x2d };
    Dwarf_Die root;
    switch (dwarf_srclang(dwarf_diecu(die, &root, NULL, NULL))) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C17:
    case -1: /* the units that dwz makes do not say */
        return LANGUAGE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CXX_17:
    case LANG_CXX_20:
        return LANGUAGE_CXX;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case LANG_FORTRAN_18:
        return LANGUAGE_FORTRAN;
    default:
        return LANGUAGE_OTHER;
    }
}

bool die_template_argument(Dwarf_Die die, Dwarf_Die *type)
{
    enum { REFERENCES_MAX = 4 };
    for (int i = 0; i < REFERENCES_MAX && (!i || die_to_origin(&die)); i++)
        DIE_EACH_CHILD (child, &die)
            if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
                return die_follow(&child, DW_AT_type, type);
    return false;
}

bool static_location(Dwarf_Die *die, uint64_t *address, bool *thread_local)
{
    Dwarf_Attribute location, entry;
    Dwarf_Block block;
    /* Most are local ones, and libdw keeps each expression that it parses. */
    if (!dwarf_attr(die, DW_AT_location, &location) || dwarf_formblock(&location, &block) != 0 ||
        !block.length || block.data[0] == DW_OP_fbreg)
        return false;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_getlocation(&location, &operations, &count) != 0 || count < 1 || count > 2)
        return false;
    *thread_local = count == 2;
    if (*thread_local && operations[1].atom != DW_OP_form_tls_address &&
        operations[1].atom != DW_OP_GNU_push_tls_address)
        return false;
    *address = operations[0].number;
    if (dwarf_getlocation_attr(&location, operations, &entry) == 0) { /* an index into .debug_addr */
        if (dwarf_formaddr(&entry, address) != 0 && dwarf_formudata(&entry, address) != 0)
            return false;
    } else if (!*thread_local && operations[0].atom != DW_OP_addr) {
        return false;
    }
    return true;
}
