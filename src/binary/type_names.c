/* Spells types as their languages do. */
#include "binary/types.h"

#include <inttypes.h>

bool type_peel(struct binary *binary, Dwarf_Die *die, const char **alias)
{
    Dwarf_Die named = {0};
    for (int depth = 0; depth < TYPE_DEPTH_MAX; depth++) {
        int tag = dwarf_tag(die);
        if (dwarf_hasattr(die, DW_AT_signature) && die_follow(die, DW_AT_signature, die))
            continue;
        if (tag == DW_TAG_typedef) {
            named = *die;
        } else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type &&
                   tag != DW_TAG_atomic_type) {
            *alias = named.addr && !dwarf_diename(die) ? die_qualified_name(binary, &named) : NULL;
            return true;
        }
        if (!die_follow(die, DW_AT_type, die))
            break;
    }
    return false;
}

/* False for one that is computed as the program runs. */
static bool read_bound(Dwarf_Die *subrange, unsigned name, uint64_t *bound)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr_integrate(subrange, name, &attribute), bound) == 0;
}

int64_t dimension_start(Dwarf_Die *subrange)
{
    uint64_t first;
    Dwarf_Die root;
    Dwarf_Sword usual;
    if (read_bound(subrange, DW_AT_lower_bound, &first))
        return (int64_t)first;
    /* The units that dwz makes have no language. */
    if (die_follow(subrange, DW_AT_type, &root) && starts_with(dwarf_diename(&root) ?: "", "integer(kind="))
        return 1;
    return dwarf_default_lower_bound(dwarf_srclang(dwarf_diecu(subrange, &root, NULL, NULL)), &usual) == 0
               ? usual
               : 0;
}

uint64_t dimension_length(Dwarf_Die *subrange)
{
    uint64_t first, last;
    bool fixed =
        read_bound(subrange, DW_AT_upper_bound, &last) &&
        (!dwarf_hasattr(subrange, DW_AT_lower_bound) || read_bound(subrange, DW_AT_lower_bound, &first));
    return die_number(subrange, DW_AT_count, fixed ? last + 1 - (uint64_t)dimension_start(subrange) : 0);
}

const char *array_name(struct binary *binary, enum language language, const char *element, uint64_t length)
{
    if (language == LANGUAGE_RUST)
        return intern_format(&binary->names, "[%s; %" PRIu64 "]", element, length);
    /* The outer dimension is written first. */
    size_t stem = strlen(element);
    for (const char *bracket; stem && element[stem - 1] == ']' && (bracket = memrchr(element, '[', stem));)
        stem = (size_t)(bracket - element);
    return intern_format(&binary->names, "%.*s[%.0" PRIu64 "]%s", (int)stem, element, length, element + stem);
}

/* gcc writes "long unsigned int", in template arguments too, and "real(kind=8)". */
static const char *in_usual_words(struct binary *binary, const char *name)
{
    static const char *const spellings[][2] = {
        {"long long unsigned int", "unsigned long long"},
        {"long unsigned int", "unsigned long"},
        {"short unsigned int", "unsigned short"},
        {"long int", "long"},
        {"short int", "short"},
        {"(kind=", "("},
    };
    AUTO_FREE char *copy = strstr(name, " int") || strstr(name, "(kind=") ? strdup(name) : NULL;
    if (!copy)
        return name;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t old = strlen(spellings[i][0]), shorter = strlen(spellings[i][1]);
        for (char *at = copy; (at = strstr(at, spellings[i][0])); at += shorter) {
            memmove(at + shorter, at + old, strlen(at + old) + 1);
            memcpy(at, spellings[i][1], shorter);
        }
    }
    return intern(&binary->names, copy);
}

static const char *tagged_name(struct binary *binary, Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    const char *keyword = tag == DW_TAG_union_type         ? "union"
                          : tag == DW_TAG_enumeration_type ? "enum"
                                                           : "struct";
    const char *name = die_qualified_name(binary, die);
    if (name && (die_language(die) != LANGUAGE_C || strpbrk(name, ":<") || tag == DW_TAG_class_type))
        return name;
    return intern_format(&binary->names, "%s %s", keyword, name ?: "{...}");
}

static const char *name_within(struct binary *binary, Dwarf_Die die, unsigned depth);

static const char *target_name(struct binary *binary, Dwarf_Die die, unsigned depth)
{
    return die_follow(&die, DW_AT_type, &die) ? name_within(binary, die, depth + 1) : "void";
}

static const char *dimensions_name(struct binary *binary, Dwarf_Die subrange, const char *element,
                                   unsigned depth)
{
    Dwarf_Die next;
    if (depth < TYPE_DEPTH_MAX && dwarf_siblingof(&subrange, &next) == 0)
        element = dimensions_name(binary, next, element, depth + 1);
    return array_name(binary, die_language(&subrange), element, dimension_length(&subrange)) ?: "?";
}

/* "real(8)(0:9,30)", with a colon for each length that is not fixed. */
static const char *fortran_array_name(struct binary *binary, Dwarf_Die *array, const char *element)
{
    char shape[128] = "";
    DIE_EACH_CHILD (subrange, array) {
        char *end = strchr(shape, 0);
        size_t room = (size_t)(shape + sizeof shape - end);
        uint64_t length = dimension_length(&subrange), first = (uint64_t)dimension_start(&subrange);
        if (!length)
            snprintf(end, room, ",:");
        else if (first == 1)
            snprintf(end, room, ",%" PRIu64, length);
        else
            snprintf(end, room, ",%" PRId64 ":%" PRId64, (int64_t)first, (int64_t)(first + length - 1));
    }
    return intern_format(&binary->names, "%s(%s)", element, *shape ? shape + 1 : "..");
}

/* NULL for a type that is spelled as in C. */
static const char *fortran_name(struct binary *binary, Dwarf_Die die, unsigned depth)
{
    const char *name = dwarf_diename(&die);
    Dwarf_Die data;
    switch (dwarf_tag(&die)) {
    case DW_TAG_structure_type:
        /* gfortran wraps a polymorphic variable in a struct that begins with its address. */
        if (name && starts_with(name, "__class_") && dwarf_child(&die, &data) == 0 &&
            die_follow(&data, DW_AT_type, &data) &&
            starts_with(name = target_name(binary, data, depth), "type("))
            return intern_format(&binary->names, "class%s", name + strlen("type"));
        return dwarf_diename(&die) ? intern_format(&binary->names, "type(%s)", dwarf_diename(&die)) : NULL;
    case DW_TAG_string_type:
        return dwarf_bytesize(&die) > 0 ? intern_format(&binary->names, "character(%d)", dwarf_bytesize(&die))
                                        : "character(:)";
    case DW_TAG_array_type:
        return fortran_array_name(binary, &die, target_name(binary, die, depth));
    case DW_TAG_pointer_type:
        return intern_format(&binary->names, "%s, pointer", target_name(binary, die, depth));
    default:
        return NULL;
    }
}

static const char *name_within(struct binary *binary, Dwarf_Die die, unsigned depth)
{
    const char *name;
    if (depth > TYPE_DEPTH_MAX || !type_peel(binary, &die, &name))
        return "void";
    const char *in_fortran = die_language(&die) == LANGUAGE_FORTRAN ? fortran_name(binary, die, depth) : NULL;
    if (in_fortran)
        return in_fortran;
    int tag = dwarf_tag(&die);
    Dwarf_Die subrange;
    if (is_record_tag(tag) || tag == DW_TAG_enumeration_type) {
        name = name ?: tagged_name(binary, &die);
    } else if (dwarf_diename(&die)) {
        name = dwarf_diename(&die);
    } else if (tag == DW_TAG_array_type && dwarf_child(&die, &subrange) == 0) {
        name = dimensions_name(binary, subrange, target_name(binary, die, depth), 0);
    } else if (tag == DW_TAG_subroutine_type) {
        name = "function";
    } else if (is_pointer_tag(tag)) {
        const char *target = target_name(binary, die, depth);
        name = intern_format(&binary->names, "%s%s%s", target,
                             *target && target[strlen(target) - 1] == '*' ? "" : " ",
                             tag == DW_TAG_pointer_type ? "*" : "&");
    }
    return name ?: "?";
}

const char *type_name(struct binary *binary, Dwarf_Die *die)
{
    return in_usual_words(binary, name_within(binary, *die, 0));
}
