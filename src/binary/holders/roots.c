#include "binary/holders/roots.h"

struct roots_row {
    const void *key; /* the function's entry */
    struct root_locations locations;
};

struct root_reader {
    struct holder_finder *finder;
    VEC(struct root_location) locations;
};

bool is_written_name(const char *name)
{
    return name && !starts_with(name, "__") && !strpbrk(name, ".<");
}

bool is_declared_by(const struct root *root, uint64_t ip)
{
    Dwarf_Die variable = root->variable;
    if (root->starts_set || dwarf_tag(&variable) == DW_TAG_formal_parameter)
        return true;
    struct frame places[NESTING_MAX];
    size_t count = binary_frames(root->binary, ip, places, COUNT_OF(places));
    return root->inline_depth < count &&
           die_number(&variable, DW_AT_decl_line, 0) <= places[count - 1 - root->inline_depth].line;
}

bool is_main(Dwarf_Die *function)
{
    return dwarf_hasattr_integrate(function, DW_AT_main_subprogram) ||
           strcmp(dwarf_diename(function) ?: "", "main") == 0;
}

static void add_location(struct root_reader *reader, struct root_location location)
{
    if (location.root && location.expression.count)
        (void)vec_push(&reader->locations, location);
}

static void read_variable(struct root_reader *reader, struct root root, Dwarf_Die *scope)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(&root.variable, DW_AT_location, &attribute) ||
        !is_written_name(dwarf_diename(&root.variable)))
        return;
    root.layout = layout_of_variable(reader->finder, root.binary, &root.variable);
    root.lasts = is_main(&root.function);
    root.starts_set = die_language(&root.variable) == LANGUAGE_RUST;
    /* Fortran's automatic arrays are blocks themselves. */
    if (!root.layout->count && die_language(&root.variable) != LANGUAGE_FORTRAN)
        return;
    struct root_location location = {.root = arena_copy(&reader->finder->arena, &root, sizeof root)};
    struct expression *expression = &location.expression;
    Dwarf_Block block;
    Dwarf_Addr base, start, end;
    location.tracked = dwarf_formblock(&attribute, &block) != 0;
    if (!location.tracked && dwarf_getlocation(&attribute, &expression->operations, &expression->count) != 0)
        return;
    for (ptrdiff_t next = 0;
         (next = location.tracked ? dwarf_getlocations(&attribute, next, &base, &start, &end,
                                                       &expression->operations, &expression->count)
                                  : dwarf_ranges(scope, next, &base, &start, &end)) > 0;) {
        location.code = (struct span){start, end - start};
        if (end >= start)
            add_location(reader, location);
    }
}

/* `extent` is the nearest scope that says where its code is. */
static void read_scope(struct root_reader *reader, Dwarf_Die *scope, Dwarf_Die *extent, struct root root,
                       bool library)
{
    if (root.scope_depth++ > NESTING_MAX)
        return;
    if (dwarf_tag(scope) != DW_TAG_lexical_block) {
        root.function = *scope;
        root.inline_depth += dwarf_tag(scope) == DW_TAG_inlined_subroutine;
        library = is_library_entry(root.binary, scope);
    }
    if (dwarf_hasattr(scope, DW_AT_low_pc) || dwarf_hasattr(scope, DW_AT_ranges))
        extent = scope;
    DIE_EACH_CHILD (child, scope) {
        int tag = dwarf_tag(&child);
        root.variable = child;
        if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            read_scope(reader, &child, extent, root, library);
        else if (!library && (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter))
            read_variable(reader, root, extent);
    }
}

static int compare_locations(const void *left, const void *right)
{
    const struct root_location *a = left, *b = right;
    return COMPARE(a->code.start, b->code.start)
               ?: COMPARE((uintptr_t)a->root->variable.addr, (uintptr_t)b->root->variable.addr);
}

struct root_locations local_roots(struct holder_finder *finder, struct binary *binary, uint64_t address)
{
    struct scopes scopes;
    if (!scopes_at(binary, address, &scopes))
        return (struct root_locations){0};
    bool added;
    struct roots_row *row = LASTING_ROW(&finder->roots, struct roots_row, &scopes.dies[0].addr, &added);
    if (!row || !added)
        return row ? row->locations : (struct root_locations){0};
    struct root_reader reader = {.finder = finder};
    read_scope(&reader, scopes.dies, scopes.dies, (struct root){.binary = binary}, false);
    vec_sort(&reader.locations, compare_locations);
    if (reader.locations.count)
        row->locations.items = arena_copy(&finder->arena, reader.locations.items,
                                          reader.locations.count * sizeof *reader.locations.items);
    row->locations.count = row->locations.items ? reader.locations.count : 0;
    vec_free(&reader.locations);
    return row->locations;
}

bool global_root(struct binary *binary, uint64_t address, bool thread_local, struct root *root,
                 uint64_t *start)
{
    const struct symbol *symbol =
        symbol_at(binary, thread_local ? SYMBOL_THREAD_LOCAL : SYMBOL_DATA, address);
    *root = (struct root){.binary = binary, .lasts = true};
    if (!symbol || !find_variable(binary, symbol->span.start, thread_local, &root->variable))
        return false;
    *start = symbol->span.start;
    return is_written_name(dwarf_diename(&root->variable)) && !is_library_entry(binary, &root->variable);
}
