/* From code to places in the source. */
#include "binary/units.h"

static const char *full_path(struct binary *binary, struct unit *unit, const char *file)
{
    const char *folder = die_text(&unit->root, DW_AT_comp_dir);
    if (!file || file[0] == '/' || !folder || folder[0] != '/')
        return file;
    return intern_format(&binary->names, "%s/%s", folder, starts_with(file, "./") ? file + 2 : file);
}

static struct frame place_of_row(struct binary *binary, struct unit *unit, Dwarf_Line *row)
{
    int line, column;
    if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
        return (struct frame){0};
    return (struct frame){.file = full_path(binary, unit, dwarf_linesrc(row, NULL, NULL)),
                          .line = (uint32_t)line,
                          .column = (uint32_t)column};
}

static const char *numbered_file(Dwarf_Die *root, uint64_t number)
{
    Dwarf_Files *files;
    size_t count;
    bool listed = dwarf_getsrcfiles(root, &files, &count) == 0 && number < count;
    return listed ? dwarf_filesrc(files, number, NULL, NULL) : NULL;
}

struct frame place_of_call(struct binary *binary, struct unit *unit, Dwarf_Die *inlined)
{
    const char *file = numbered_file(&unit->root, die_number(inlined, DW_AT_call_file, UINT64_MAX));
    if (!file)
        return (struct frame){0};
    return (struct frame){.file = full_path(binary, unit, file),
                          .line = (uint32_t)die_number(inlined, DW_AT_call_line, 0),
                          .column = (uint32_t)die_number(inlined, DW_AT_call_column, 0)};
}

/* dwarf_decl_file() aborts on split units. */
const char *declaring_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Die root;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    return file ? numbered_file(&root, file) : dwarf_diename(&root);
}

static bool same_file(const char *one, const char *other)
{
    return one && other && strcmp(file_name_of(one), file_name_of(other)) == 0;
}

/* A function's lines end before those of the next one in its file begin. */
static uint64_t line_after(struct unit *unit, const char *file, uint64_t first)
{
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < unit->functions.count + unit->codeless.count; i++) {
        Dwarf_Die *other = i < unit->functions.count ? &unit->functions.items[i].die
                                                     : &unit->codeless.items[i - unit->functions.count];
        uint64_t line = die_number(other, DW_AT_decl_line, 0);
        if (line > first && line < next && same_file(declaring_file(other), file))
            next = line;
    }
    return next;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

struct frame place_in_function(struct binary *binary, struct unit *unit, Dwarf_Die *function,
                               uint64_t address)
{
    const struct symbol *symbol = symbol_at(binary, SYMBOL_CODE, address);
    Dwarf_Lines *rows;
    size_t end;
    if (!unit || !symbol || dwarf_getsrclines(&unit->root, &rows, &end) != 0)
        return (struct frame){0};
    for (size_t start = 0; start < end;) {
        size_t middle = start + (end - start) / 2;
        if (row_address(rows, middle) <= address)
            start = middle + 1;
        else
            end = middle;
    }
    const char *file = declaring_file(function);
    uint64_t first = die_number(function, DW_AT_decl_line, 0), after = line_after(unit, file, first);
    while (end-- && row_address(rows, end) >= symbol->span.start) {
        struct frame place = place_of_row(binary, unit, dwarf_onesrcline(rows, end));
        if (place.line >= first && place.line < after && same_file(place.file, file))
            return place;
    }
    return (struct frame){0};
}

struct frame place_of_code(struct binary *binary, struct scopes *scopes, uint64_t address)
{
    struct unit *unit = scopes->unit;
    if (!unit)
        return (struct frame){0};
    if (address > unit->dropped_end)
        return place_of_row(binary, unit, dwarf_getsrc_die(&unit->root, address));
    for (size_t i = scopes->count; i--;)
        if (dwarf_tag(&scopes->dies[i]) != DW_TAG_lexical_block)
            return place_in_function(binary, unit, &scopes->dies[i], address);
    return (struct frame){0};
}
