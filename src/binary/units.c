#include "binary/units.h"

enum {
    FAULT_AROUND = 64 << 10, /* what the kernel maps of a file when one byte is touched */
    SCATTER = 16, /* a unit's names and lines lie far apart, so they bring in more than its own size */
};

struct unit_row {
    Dwarf_CU *handle;
    struct unit *unit;
};

/* Steps through an entry's code, without what the linker discarded and left at address 0. */
struct code_ranges {
    ptrdiff_t next;
    Dwarf_Addr base;
    struct span span;
};

static bool next_range(const struct binary *binary, Dwarf_Die *die, struct code_ranges *ranges)
{
    Dwarf_Addr start, end;
    while ((ranges->next = dwarf_ranges(die, ranges->next, &ranges->base, &start, &end)) > 0) {
        const struct section *section = section_at(binary, start);
        if (section && section->code && end > start) {
            ranges->span = (struct span){start, end - start};
            return true;
        }
    }
    return false;
}

static bool register_unit(struct debug_index *index, Dwarf_CU *handle, struct unit *unit)
{
    struct unit_row *row = table_get(&index->by_handle, &handle, NULL);
    if (row)
        row->unit = unit;
    return row;
}

static struct unit *add_unit(struct binary *binary, Dwarf_Die *root)
{
    struct unit *unit = arena_new(&binary->arena, struct unit);
    if (!unit || !register_unit(binary->index, root->cu, unit))
        return NULL;
    unit->root = *root;
    return unit;
}

/* Several units may describe one inline function. The linker kept the code of the first, so that one goes
 * last, where a search finds it. */
static int compare_ranges(const void *a, const void *b)
{
    return span_compare(a, b)
               ?: COMPARE(((const struct unit_range *)b)->order, ((const struct unit_range *)a)->order);
}

static bool list_units(struct binary *binary)
{
    struct debug_index *index = binary->index;
    size_t header_size;
    int status;
    Dwarf_Off next;
    for (Dwarf_Off at = 0;
         (status = dwarf_nextcu(binary->dwarf, at, &next, &header_size, NULL, NULL, NULL)) == 0 && next > at;
         at = next) {
        Dwarf_Die root;
        if (!dwarf_offdie(binary->dwarf, at + header_size, &root) || dwarf_tag(&root) == DW_TAG_invalid)
            return false;
        struct unit *unit = add_unit(binary, &root);
        if (!unit || !vec_push(&index->units, unit))
            return false;
        unit->bytes = (struct span){at, next - at};
        elf_file_touch(debug_file(binary), MIN(unit->bytes.size, FAULT_AROUND) + FAULT_AROUND);
        for (struct code_ranges ranges = {0}; next_range(binary, &root, &ranges);)
            if (!vec_push(&index->ranges, (struct unit_range){ranges.span, unit, index->units.count}))
                return false;
    }
    return status > 0 && index->units.count;
}

struct debug_index *debug_index(struct binary *binary)
{
    if (elf_file_is_gone(&binary->file) || elf_file_is_gone(&binary->separate))
        return NULL;
    if (binary->index || !debug_dwarf(binary) || !(binary->index = calloc(1, sizeof *binary->index)))
        return binary->index;
    binary->index->by_handle = TABLE_OF(struct unit_row, handle);
    binary->index->variables = TABLE_OF(struct variable_die, key);
    binary->damaged |= !list_units(binary);
    vec_sort(&binary->index->ranges, compare_ranges);
    return binary->index;
}

bool binary_has_dwarf(struct binary *binary)
{
    return debug_index(binary);
}

enum debug_state binary_debug_state(struct binary *binary)
{
    if (!elf_file_section(debug_file(binary), ".debug_info"))
        return symbol_file(binary) ? DEBUG_SYMBOLS : DEBUG_NONE;
    debug_index(binary); /* finds the damage */
    return binary->damaged || binary->obstacle ? DEBUG_DAMAGED : DEBUG_FULL;
}

void debug_index_free(struct debug_index *index)
{
    if (!index)
        return;
    TABLE_EACH (struct unit_row, row, &index->by_handle) {
        vec_free(&row->unit->containers);
        vec_free(&row->unit->functions);
        vec_free(&row->unit->codeless);
    }
    vec_free(&index->units);
    vec_free(&index->ranges);
    vec_free(&index->mentions);
    table_free(&index->by_handle);
    table_free(&index->merges);
    table_free(&index->region_names);
    table_free(&index->variables);
    free(index);
}

static void index_variable(struct debug_index *index, Dwarf_Die *die)
{
    uint64_t address;
    bool thread_local;
    if (!static_location(die, &address, &thread_local))
        return;
    uint64_t key = variable_key(address, thread_local);
    bool added;
    struct variable_die *row = table_get(&index->variables, &key, &added);
    if (row && added)
        row->die = *die;
}

static void index_function(struct binary *binary, struct unit *unit, Dwarf_Die *die)
{
    bool placed = dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
    if (!placed && (dwarf_hasattr(die, DW_AT_declaration) || dwarf_hasattr(die, DW_AT_inline)))
        return;
    size_t before = unit->functions.count;
    for (struct code_ranges ranges = {0}; next_range(binary, die, &ranges);)
        (void)vec_push(&unit->functions, (struct function_range){ranges.span, *die});
    if (unit->functions.count > before)
        return;
    (void)vec_push(&unit->codeless, *die);
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start < end && start <= 1)
            unit->dropped_end = MAX(unit->dropped_end, end);
}

static void index_children(struct binary *binary, struct unit *unit, Dwarf_Die *parent, size_t container,
                           unsigned depth);

static void index_container(struct binary *binary, struct unit *unit, Dwarf_Die *die, size_t parent,
                            unsigned depth)
{
    bool prototype = dwarf_tag(die) == DW_TAG_subprogram && dwarf_hasattr(die, DW_AT_declaration);
    if (prototype || dwarf_haschildren(die) <= 0 ||
        !vec_push(&unit->containers, (struct container){{(uintptr_t)die->addr + 1, 0}, *die, parent}))
        return;
    index_children(binary, unit, die, unit->containers.count, depth + 1);
}

static void index_children(struct binary *binary, struct unit *unit, Dwarf_Die *parent, size_t container,
                           unsigned depth)
{
    if (depth > NESTING_MAX)
        return;
    uintptr_t last = 0;
    DIE_EACH_CHILD (child, parent) {
        last = (uintptr_t)child.addr;
        int tag = dwarf_tag(&child);
        binary->damaged |= tag == DW_TAG_invalid;
        if (tag == DW_TAG_subprogram)
            index_function(binary, unit, &child);
        if (tag == DW_TAG_variable)
            index_variable(binary->index, &child);
        else if (tag == DW_TAG_lexical_block)
            index_children(binary, unit, &child, container, depth + 1);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                 tag == DW_TAG_common_block || is_record_tag(tag))
            index_container(binary, unit, &child, container, depth);
    }
    if (container && last) {
        struct span *span = &unit->containers.items[container - 1].span;
        span->size = MAX(span->size, last + 1 - span->start);
    }
}

void unit_index(struct binary *binary, struct unit *unit)
{
    if (unit->indexed)
        return;
    unit->indexed = true;
    Dwarf_Die root = unit->root;
    uint8_t type = 0;
    dwarf_cu_info(root.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
    if (type == DW_UT_skeleton &&
        !(debug_split_unit(binary, &unit->root, &root) && register_unit(binary->index, root.cu, unit)))
        return;
    elf_file_touch(debug_file(binary), SCATTER * unit->bytes.size);
    index_children(binary, unit, &root, 0, 0);
    vec_sort(&unit->functions, span_compare);
}

struct unit *unit_of(struct binary *binary, Dwarf_Die *die)
{
    const struct unit_row *row = table_find(&binary->index->by_handle, &die->cu);
    Dwarf_Die root;
    struct unit *unit = row                                   ? row->unit
                        : dwarf_diecu(die, &root, NULL, NULL) ? add_unit(binary, &root)
                                                              : NULL;
    if (unit)
        unit_index(binary, unit);
    return unit;
}

struct unit *unit_at(struct binary *binary, uint64_t address)
{
    struct debug_index *index = debug_index(binary);
    const struct unit_range *range = index ? SPAN_AT(&index->ranges, address) : NULL;
    if (range)
        unit_index(binary, range->unit);
    return range ? range->unit : NULL;
}

bool die_container(struct binary *binary, Dwarf_Die *die, Dwarf_Die *container)
{
    enum { REFERENCES_MAX = 8 };
    Dwarf_Die declaration = *die;
    for (int i = 0; i < REFERENCES_MAX && die_to_origin(&declaration); i++)
        continue;
    const struct unit *unit = unit_of(binary, &declaration);
    if (!unit)
        return false;
    const struct container *all = unit->containers.items;
    uintptr_t address = (uintptr_t)declaration.addr;
    size_t at = SPANS_UP_TO(&unit->containers, address);
    while (at && !span_holds(all[at - 1].span, address))
        at = all[at - 1].parent;
    if (at)
        *container = all[at - 1].die;
    return at;
}

const char *die_qualified_name(struct binary *binary, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    Dwarf_Die scope = *die;
    for (int depth = 0; name && depth < NESTING_MAX && die_container(binary, &scope, &scope); depth++) {
        const char *outer = dwarf_diename(&scope);
        if (dwarf_tag(&scope) == DW_TAG_subprogram && die_language(&scope) == LANGUAGE_C)
            break;
        if (!outer && dwarf_tag(&scope) != DW_TAG_namespace)
            outer = starts_with(name, "operator()") ? "{lambda}" : "{unnamed}";
        if (outer)
            name = intern_format(&binary->names, "%s::%s", outer, name);
    }
    return name;
}
