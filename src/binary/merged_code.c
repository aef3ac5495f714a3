#include "binary/merged_code.h"

#include "binary/names.h"

enum { ALIASES_EXAMINED_MAX = 16 };

struct merge_row {
    uint64_t key; /* the start of the code */
    const char *name;
};

/* A program's own aliases, such as "__libc_calloc", have no definition. In C++ and Rust only compilers make
 * them, and those of one function demangle alike. */
static bool is_own_function(struct binary *binary, const struct symbol *symbol)
{
    if (is_mangled(symbol->raw))
        return true;
    AUTO_FREE char *stem = strndup(symbol->raw, symbol_stem_length(symbol->raw));
    Dwarf_Die definition;
    return stem && find_function(binary, stem, &definition);
}

static const char *name_sharers(struct binary *binary, const struct symbol *symbol,
                                const struct symbol *aliases, size_t alias_count)
{
    const char *names[ALIASES_EXAMINED_MAX + 1];
    size_t count = 0;
    for (size_t i = 0; i <= MIN(alias_count, ALIASES_EXAMINED_MAX); i++) {
        const struct symbol *next = i ? &aliases[i - 1] : symbol;
        const char *name = symbol_name(binary, next->raw);
        if (name && !is_any(name, names, count) && is_own_function(binary, next))
            names[count++] = name;
    }
    if (count < 2)
        return NULL;
    return intern_format(&binary->names, "%s or %s%s", names[0], names[1], count > 2 ? " or others" : "");
}

const char *merged_name(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symbol_at(binary, SYMBOL_CODE, address), *aliases;
    size_t count = symbol ? symbol_aliases(binary, symbol, &aliases) : 0;
    struct debug_index *index = count ? debug_index(binary) : NULL;
    if (!index)
        return NULL;
    bool added;
    struct merge_row *row = LASTING_ROW(&index->merges, struct merge_row, &symbol->span.start, &added);
    if (row && added)
        row->name = name_sharers(binary, symbol, aliases, count);
    return row ? row->name : NULL;
}

bool binary_is_merged(struct binary *binary, uint64_t address)
{
    return merged_name(binary, address);
}

static bool has_stem(const struct symbol *symbol, const char *stem)
{
    return symbol_stem_length(symbol->raw) == strlen(stem) && starts_with(symbol->raw, stem);
}

bool shares_code_at(struct binary *binary, uint64_t address, Dwarf_Die *function)
{
    const struct symbol *symbol = symbol_at(binary, SYMBOL_CODE, address), *aliases;
    const char *stem = die_symbol(function);
    for (size_t count = symbol ? symbol_aliases(binary, symbol, &aliases) : 0; count--;)
        if (has_stem(&aliases[count], stem))
            return true;
    return symbol && has_stem(symbol, stem);
}

/* The size of what a function's result points to; 0 if it is no such pointer. */
static uint64_t pointed_size(Dwarf_Die *function)
{
    Dwarf_Die type;
    Dwarf_Word size;
    return die_peeled_type(function, &type) && dwarf_tag(&type) == DW_TAG_pointer_type &&
                   die_follow(&type, DW_AT_type, &type) && dwarf_aggregate_size(&type, &size) == 0
               ? size
               : 0;
}

/* Functions that are merged have the same parameters and variables but for their types. */
static uint64_t hash_children(Dwarf_Die *function)
{
    uint64_t hash = 0;
    DIE_EACH_CHILD (child, function)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter || dwarf_tag(&child) == DW_TAG_variable)
            hash = hash_mix(hash, (uint64_t)dwarf_tag(&child));
    return hash;
}

/* gcc merges before it inlines, and leaves the loser an entry with neither code nor inlined copies. It does
 * not merge functions that read different structs, so those that return a new block are what matters. */
const char *inlined_twin(struct binary *binary, struct unit *unit, Dwarf_Die *inlined)
{
    enum { CANDIDATES_MAX = 64 };
    Dwarf_Die function;
    if (!unit->codeless.count || !die_follow(inlined, DW_AT_abstract_origin, &function))
        return NULL;
    uint64_t size = pointed_size(&function);
    for (size_t i = 0; size > 1 && i < MIN(unit->codeless.count, CANDIDATES_MAX); i++) {
        Dwarf_Die *other = &unit->codeless.items[i];
        if (!dwarf_hasattr(other, DW_AT_low_pc) && !dwarf_hasattr(other, DW_AT_ranges) &&
            dwarf_hasattr(other, DW_AT_name) && pointed_size(other) == size &&
            hash_children(other) == hash_children(&function) &&
            strcmp(dwarf_diename(other) ?: "", dwarf_diename(&function) ?: "") != 0)
            return die_qualified_name(binary, other);
    }
    return NULL;
}
