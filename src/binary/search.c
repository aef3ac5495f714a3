/* Finds the unit that defines a variable, type or function. Parsing every unit of a large program takes
 * seconds, so the raw bytes are searched first, and only the units that mention the address or name are
 * parsed. */
#include "binary/units.h"

/* The bytes that all searches for types may read in one binary; parsing one counts as reading many. */
#define SEARCH_COST_MAX (UINT64_C(1) << 30)
enum { PARSE_COST = 32 };

static struct cursor debug_section(struct binary *binary, const char *name)
{
    return elf_file_contents(debug_file(binary), name);
}

static struct cursor part_of(struct cursor section, struct span part)
{
    cursor_bytes(&section, part.start);
    return cursor_part(&section, part.size);
}

/* A unit's share of a DWARF 5 table, whose header gives its length. */
static struct cursor contribution(struct cursor section, uint64_t base)
{
    enum { HEADER_SIZE = 8, LENGTH_SIZE = 4 };
    struct cursor header = part_of(section, (struct span){base - HEADER_SIZE, HEADER_SIZE});
    return part_of(section, (struct span){base, (uint64_t)cursor_u32(&header) - (HEADER_SIZE - LENGTH_SIZE)});
}

static void note_mention(struct binary *binary, struct unit *unit, uint64_t address)
{
    if (symbol_at(binary, SYMBOL_DATA, address) || symbol_at(binary, SYMBOL_THREAD_LOCAL, address))
        (void)vec_push(&binary->index->mentions, (struct mention){{address, 1}, unit});
}

/* A variable's location is its length, an operation, the address, and for thread-local data one more byte. */
static void scan_locations(struct binary *binary, struct unit *unit, struct cursor bytes, bool thread_local)
{
    size_t address_size = binary->address_size;
    uint8_t length = (uint8_t)(address_size + 1 + thread_local);
    uint8_t operation = !thread_local ? DW_OP_addr : address_size == 8 ? DW_OP_const8u : DW_OP_const4u;
    typedef uint8_t block __attribute__((vector_size(16)));
    for (size_t at = 0; at < bytes.left; at += sizeof(block)) {
        if (bytes.left - at > sizeof(block)) {
            block first, second;
            uint64_t hits[2];
            memcpy(&first, bytes.at + at, sizeof first);
            memcpy(&second, bytes.at + at + 1, sizeof second);
            first = (block)((first == length) & (second == operation));
            memcpy(hits, &first, sizeof hits);
            if (!(hits[0] | hits[1]))
                continue;
        }
        for (size_t i = at; i < at + sizeof(block) && i + length < bytes.left; i++) {
            struct cursor operand = cursor_over(bytes.at + i + 2, address_size);
            if (bytes.at[i] == length && bytes.at[i + 1] == operation)
                note_mention(binary, unit, cursor_number(&operand, address_size));
        }
    }
}

/* Before DWARF 5 the table has no headers, and a unit's share ends where the next one's begins. */
static struct cursor addresses_of(struct debug_index *index, size_t number, struct cursor table)
{
    Dwarf_Die *root = &index->units.items[number]->root;
    if (dwarf_hasattr(root, DW_AT_addr_base))
        return contribution(table, die_number(root, DW_AT_addr_base, 0));
    if (!dwarf_hasattr(root, DW_AT_GNU_addr_base))
        return cursor_over(NULL, 0);
    uint64_t start = die_number(root, DW_AT_GNU_addr_base, 0), end = UINT64_MAX;
    while (end == UINT64_MAX && ++number < index->units.count)
        end = die_number(&index->units.items[number]->root, DW_AT_GNU_addr_base, UINT64_MAX);
    return part_of(table, (struct span){start, MIN(end, table.left) - start});
}

static void read_mentions(struct binary *binary)
{
    struct debug_index *index = binary->index;
    struct cursor entries = debug_section(binary, ".debug_info"),
                  table = debug_section(binary, ".debug_addr");
    struct elf_file *file = debug_file(binary);
    for (size_t i = 0; i < index->units.count; i++) {
        struct unit *unit = index->units.items[i];
        if (unit->indexed)
            continue;
        elf_file_touch(file, unit->bytes.size);
        scan_locations(binary, unit, part_of(entries, unit->bytes), false);
        if (binary->symbols[SYMBOL_THREAD_LOCAL].count)
            scan_locations(binary, unit, part_of(entries, unit->bytes), true);
        for (struct cursor addresses = addresses_of(index, i, table); addresses.left;)
            note_mention(binary, unit, cursor_number(&addresses, binary->address_size));
    }
    vec_sort(&index->mentions, span_compare);
    index->mentions_read = true;
}

bool find_variable(struct binary *binary, uint64_t address, bool thread_local, Dwarf_Die *variable)
{
    struct debug_index *index = debug_index(binary);
    if (!index)
        return false;
    uint64_t key = variable_key(address, thread_local);
    const struct variable_die *found = table_find(&index->variables, &key);
    if (!found && !index->mentions_read)
        read_mentions(binary);
    const struct mention *mentions = index->mentions.items;
    for (size_t end = SPANS_UP_TO(&index->mentions, address);
         !found && end && mentions[end - 1].span.start == address; end--) {
        unit_index(binary, mentions[end - 1].unit);
        found = table_find(&index->variables, &key);
    }
    if (found)
        *variable = found->die;
    return found;
}

struct name_scan {
    struct binary *binary;
    const char *name, *qualified;
    struct cursor entries, string_offsets;
    bool pooled;     /* the name is in .debug_str */
    uint32_t offset; /* there; the linker keeps one copy for all units */
    Dwarf_Die definition;
    bool found, ambiguous;
};

static bool may_mention(const struct name_scan *search, struct unit *unit)
{
    struct cursor bytes = part_of(search->entries, unit->bytes);
    elf_file_touch(debug_file(search->binary), bytes.left);
    if (dwarf_tag(&unit->root) == DW_TAG_skeleton_unit || dwarf_hasattr(&unit->root, DW_AT_GNU_dwo_id) ||
        search->binary->shared_dwarf)
        return true;
    if (dwarf_hasattr(&unit->root, DW_AT_str_offsets_base))
        bytes = contribution(search->string_offsets, die_number(&unit->root, DW_AT_str_offsets_base, 0));
    else if (!search->pooled)
        return bytes.left && memmem(bytes.at, bytes.left, search->name, strlen(search->name) + 1);
    search->binary->index->search_cost += bytes.left;
    return !search->pooled ||
           (bytes.left && memmem(bytes.at, bytes.left, &search->offset, sizeof search->offset));
}

static void look_in_unit(struct name_scan *search, struct unit *unit)
{
    struct binary *binary = search->binary;
    if (!unit->indexed) {
        unit_index(binary, unit);
        size_t count = unit->containers.count;
        if (count) /* a split unit's size is known only from its entries */
            binary->index->search_cost += PARSE_COST * (unit->containers.items[count - 1].span.start -
                                                        unit->containers.items[0].span.start);
    }
    binary->index->search_cost += PARSE_COST * unit->containers.count;
    VEC_EACH (container, &unit->containers) {
        Dwarf_Die *die = &container->die;
        if (!is_record_tag(dwarf_tag(die)) || dwarf_hasattr(die, DW_AT_declaration) ||
            strcmp(dwarf_diename(die) ?: "", search->name) != 0 ||
            strcmp(die_qualified_name(binary, die) ?: "", search->qualified) != 0)
            continue;
        search->ambiguous |= search->found && (dwarf_bytesize(die) != dwarf_bytesize(&search->definition) ||
                                               die_number(die, DW_AT_decl_line, 0) !=
                                                   die_number(&search->definition, DW_AT_decl_line, 0));
        search->definition = *die;
        search->found = true;
    }
}

bool find_definition(struct binary *binary, Dwarf_Die *type)
{
    struct name_scan search = {binary, dwarf_diename(type), die_qualified_name(binary, type),
                               .entries = debug_section(binary, ".debug_info"),
                               .string_offsets = debug_section(binary, ".debug_str_offsets")};
    /* Compilers leave the standard library's classes to its own debug information. */
    if (!search.name || !search.qualified || starts_with(search.qualified, "std::"))
        return false;
    struct cursor strings = debug_section(binary, ".debug_str");
    uintptr_t offset = (uintptr_t)search.name - (uintptr_t)strings.at;
    search.pooled = offset < strings.left;
    search.offset = (uint32_t)offset;
    /* C++ allows one definition of a name. In C, each file may have its own. */
    bool unique = die_language(type) == LANGUAGE_CXX;
    VEC_EACH (unit, &binary->index->units) {
        if ((search.found && unique) || binary->index->search_cost > SEARCH_COST_MAX)
            break;
        if (may_mention(&search, *unit))
            look_in_unit(&search, *unit);
    }
    if (!search.found || search.ambiguous)
        return false;
    *type = search.definition;
    return true;
}

static bool defines(Dwarf_Die *function, const char *symbol, Dwarf_Die *found)
{
    if (strcmp(die_symbol(function), symbol) != 0)
        return false;
    *found = *function;
    return true;
}

static bool unit_defines(struct binary *binary, struct unit *unit, const char *symbol, Dwarf_Die *found)
{
    if (!unit->indexed)
        binary->index->search_cost += PARSE_COST * unit->bytes.size;
    unit_index(binary, unit);
    VEC_EACH (function, &unit->functions)
        if (defines(&function->die, symbol, found))
            return true;
    VEC_EACH (function, &unit->codeless)
        if (defines(function, symbol, found))
            return true;
    return false;
}

static bool search_for_function(struct name_scan *search)
{
    struct binary *binary = search->binary;
    VEC_EACH (unit, &binary->index->units)
        if (((*unit)->indexed || binary->index->search_cost <= SEARCH_COST_MAX) &&
            may_mention(search, *unit) && unit_defines(binary, *unit, search->name, &search->definition))
            return true;
    return false;
}

bool find_function(struct binary *binary, const char *symbol, Dwarf_Die *function)
{
    struct name_scan search = {binary, symbol, .entries = debug_section(binary, ".debug_info"),
                               .string_offsets = debug_section(binary, ".debug_str_offsets")};
    struct cursor strings = debug_section(binary, ".debug_str");
    /* The name may be the tail of several strings in the pool, or lie within the entry. */
    for (size_t from = 0; !search.found; from = search.offset + 1) {
        const uint8_t *at = from < strings.left
                                ? memmem(strings.at + from, strings.left - from, symbol, strlen(symbol) + 1)
                                : NULL;
        search.pooled = at;
        search.offset = at ? (uint32_t)(at - strings.at) : 0;
        search.found = search_for_function(&search);
        if (!at || search.offset < from)
            break;
    }
    *function = search.definition;
    return search.found;
}
