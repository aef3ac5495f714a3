/* What a function is called. An OpenMP region has the name of the function that it was written in. */
#include "binary/names.h"
#include "binary/units.h"

struct region_row {
    const void *key; /* its entry */
    const char *name;
};

static const char *declared_name(struct binary *binary, Dwarf_Die *function)
{
    const char *symbol = die_symbol(function);
    const char *name = is_mangled(symbol) ? symbol_name(binary, symbol) : NULL;
    return name && !is_mangled(name) ? name : die_qualified_name(binary, function);
}

/* The innermost function at `address`; NULL within a region. */
static const char *written_function_at(struct binary *binary, uint64_t address)
{
    struct scopes scopes;
    scopes_at(binary, address, &scopes);
    while (scopes.count && dwarf_tag(&scopes.dies[scopes.count - 1]) == DW_TAG_lexical_block)
        scopes.count--;
    Dwarf_Die *function = scopes.count ? &scopes.dies[scopes.count - 1] : NULL;
    return function && !is_outlined(die_symbol(function)) ? declared_name(binary, function) : NULL;
}

/* Instances of one template share their lines. */
static const char *common_name(struct binary *binary, const char *one, const char *other)
{
    size_t length = 0;
    while (one[length] && one[length] == other[length])
        length++;
    const char *bracket = one[length] == other[length] ? NULL : memchr(one, '<', length);
    return bracket ? intern_format(&binary->names, "%.*s<>%s", (int)(bracket - one), one,
                                   (strrchr(one, '>') ?: bracket) + 1)
                   : one;
}

/* Before version 17, clang calls every region ".omp_outlined.". But the call that starts one has the line of
 * its directive, which is the last line above it that has code outside any region. */
static const char *name_by_directive(struct binary *binary, Dwarf_Die *region)
{
    struct unit *unit = unit_of(binary, region);
    const char *file = declaring_file(region), *best = NULL;
    Dwarf_Lines *rows;
    size_t count;
    if (!unit || !file || dwarf_getsrclines(&unit->root, &rows, &count) != 0)
        return NULL;
    int best_line = 1, last = (int)die_number(region, DW_AT_decl_line, 0);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr address;
        int line;
        bool ends;
        if (dwarf_lineno(row, &line) != 0 || line < best_line || line > last ||
            dwarf_lineendsequence(row, &ends) != 0 || ends || dwarf_lineaddr(row, &address) != 0 ||
            strcmp(file_name_of(dwarf_linesrc(row, NULL, NULL) ?: ""), file_name_of(file)) != 0)
            continue;
        const char *name = written_function_at(binary, address);
        if (!name)
            continue;
        best = best && line == best_line ? common_name(binary, best, name) : name;
        best_line = line;
    }
    return best;
}

static const char *region_name(struct binary *binary, Dwarf_Die *region)
{
    Dwarf_Die outer = *region;
    for (int depth = 0; depth < NESTING_MAX && die_container(binary, &outer, &outer); depth++)
        if (dwarf_tag(&outer) == DW_TAG_subprogram && !is_outlined(die_symbol(&outer)))
            return declared_name(binary, &outer);
    const char *symbol = die_symbol(region);
    return (symbol[0] == '.' ? name_by_directive(binary, region) : NULL) ?: symbol_name(binary, symbol);
}

const char *function_name(struct binary *binary, Dwarf_Die *function)
{
    if (!is_outlined(die_symbol(function)))
        return declared_name(binary, function);
    struct region_row *row =
        LASTING_ROW(&binary->index->region_names, struct region_row, &function->addr, NULL);
    if (row && !row->name)
        row->name = region_name(binary, function);
    return row ? row->name : NULL;
}
