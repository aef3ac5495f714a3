/* Functions, inlined calls and lines. */
#include "binary/names.h"
#include "binary/units.h"

const char *function_name(struct binary *binary, Dwarf_Die *function)
{
    const char *linkage =
        die_text(function, DW_AT_linkage_name) ?: die_text(function, DW_AT_MIPS_linkage_name);
    if (linkage && (starts_with(linkage, "_Z") || starts_with(linkage, "_R"))) {
        const char *name = readable_name(&binary->names, linkage);
        if (name && !starts_with(name, "_Z") && !starts_with(name, "_R"))
            return name;
    }
    return die_qualified_name(binary, function);
}

static const char *symbol_name(struct binary *binary, uint64_t address)
{
    struct span bounds;
    if (!routine_bounds(binary, address, &bounds))
        return NULL;
    if (is_stub(binary, address)) {
        const char *import = transfer_destination(binary, (struct transfer){.target = bounds.start}).import;
        const char *name = import ? readable_name(&binary->names, import) : NULL;
        return name ? intern_format(&binary->names, "%s@plt", name) : NULL;
    }
    const struct symbol *symbol = symbol_starting_at(binary, bounds.start);
    return symbol ? readable_name(&binary->names, symbol->raw) : NULL;
}

static const char *full_path(struct binary *binary, struct unit *unit, const char *file)
{
    const char *folder = die_text(&unit->root, DW_AT_comp_dir);
    if (!file || file[0] == '/' || !folder || folder[0] != '/')
        return file;
    return intern_format(&binary->names, "%s/%s", folder, starts_with(file, "./") ? file + 2 : file);
}

static struct frame place_of_code(struct binary *binary, struct unit *unit, uint64_t address)
{
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->root, address) : NULL;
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

static struct frame place_of_call(struct binary *binary, struct unit *unit, Dwarf_Die *inlined)
{
    const char *file = numbered_file(&unit->root, die_number(inlined, DW_AT_call_file, UINT64_MAX));
    if (!file)
        return (struct frame){0};
    return (struct frame){.file = full_path(binary, unit, file),
                          .line = (uint32_t)die_number(inlined, DW_AT_call_line, 0),
                          .column = (uint32_t)die_number(inlined, DW_AT_call_column, 0)};
}

/* The line table may blame a header for an instruction of the program's own function, or the reverse.
 * dwarf_decl_file() aborts on split units. */
static const char *declaring_file(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Die root;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    return file ? numbered_file(&root, file) : dwarf_diename(&root);
}

/* `function` is NULL where there is no entry for it. */
static struct frame frame_of(struct binary *binary, Dwarf_Die *function, struct frame place,
                             const char *symbol)
{
    /* Without a line, the file is only whichever came before in the table. */
    if (!place.line)
        place.file = NULL;
    place.function = (function ? function_name(binary, function) : NULL) ?: symbol;
    const char *file = function ? declaring_file(function) : NULL;
    place.library = binary->runtime || is_library_code(place.function, file ?: place.file);
    return place;
}

size_t binary_frames(struct binary *binary, uint64_t address, struct frame *frames, size_t capacity)
{
    struct scopes scopes;
    scopes_at(binary, address, &scopes);
    struct frame place = place_of_code(binary, scopes.unit, address);
    size_t count = 0;
    for (size_t i = scopes.count; i-- > 1;) {
        if (dwarf_tag(&scopes.dies[i]) != DW_TAG_inlined_subroutine)
            continue;
        /* Short of room, the program's own outer frames matter more than a library's middle ones. */
        if (count == capacity - 1 && count > 1)
            memmove(frames + 1, frames + 2, (--count - 1) * sizeof *frames);
        if (count < capacity - 1)
            frames[count++] = frame_of(binary, &scopes.dies[i], place, NULL);
        place = place_of_call(binary, scopes.unit, &scopes.dies[i]);
    }
    Dwarf_Die *function = scopes.count ? &scopes.dies[0] : NULL;
    const char *symbol = function && dwarf_diename(function) ? NULL : symbol_name(binary, address);
    frames[count++] = frame_of(binary, function, place, symbol);
    return count;
}
