/* Functions, inlined calls and lines. */
#include "binary/merged_code.h"
#include "binary/names.h"

static const char *routine_name(struct binary *binary, uint64_t address)
{
    struct span bounds;
    if (!routine_bounds(binary, address, &bounds))
        return NULL;
    if (is_stub(binary, address)) {
        const char *import = transfer_destination(binary, (struct transfer){.target = bounds.start}).import;
        const char *name = import ? symbol_name(binary, import) : NULL;
        return name ? intern_format(&binary->names, "%s@plt", name) : NULL;
    }
    const struct symbol *symbol = symbol_starting_at(binary, bounds.start);
    return symbol ? symbol_name(binary, symbol->raw) : NULL;
}

static bool has_allocators_signature(Dwarf_Die *function)
{
    Dwarf_Die type;
    if (!die_peeled_type(function, &type) || dwarf_tag(&type) != DW_TAG_pointer_type ||
        (die_peeled_type(&type, &type) && dwarf_bytesize(&type) != 1))
        return false;
    Dwarf_Die declaration = *function;
    die_follow(function, DW_AT_abstract_origin, &declaration);
    DIE_EACH_CHILD (child, &declaration)
        if (dwarf_tag(&child) == DW_TAG_formal_parameter && die_peeled_type(&child, &type) &&
            dwarf_tag(&type) == DW_TAG_base_type)
            return true;
    return false;
}

/* `function` is NULL where there is no entry for it. */
static struct frame frame_of(struct binary *binary, Dwarf_Die *function, struct frame place,
                             const char *symbol)
{
    /* Without a line, the file is only whichever came before in the table. */
    if (!place.line)
        place.file = NULL;
    place.function = (function ? function_name(binary, function) : NULL) ?: symbol;
    /* The line table may blame a header for an instruction of the program's own function, or the reverse. */
    const char *file = function ? declaring_file(function) : NULL;
    place.library = binary->runtime || is_library_code(place.function, file ?: place.file);
    place.allocator = function && has_allocators_signature(function);
    return place;
}

/* Of the functions that share some code, the one that ran is the one that was called. */
static struct frame merged_frame(struct binary *binary, uint64_t address, uint64_t call)
{
    Dwarf_Die called, definition;
    if (!call || !called_function(binary, call, &called) || !shares_code_at(binary, address, &called))
        return frame_of(binary, NULL, (struct frame){0}, merged_name(binary, address));
    if (!find_function(binary, die_symbol(&called), &definition))
        return frame_of(binary, &called, (struct frame){0}, NULL);
    return frame_of(binary, &definition,
                    place_in_function(binary, unit_of(binary, &definition), &definition, address), NULL);
}

static struct frame merged_inlined_frame(struct binary *binary, struct scopes *scopes)
{
    struct frame frame = frame_of(binary, &scopes->merged_call, (struct frame){0}, "?");
    frame.function = intern_format(&binary->names, "%s or %s", frame.function,
                                   inlined_twin(binary, scopes->unit, &scopes->merged_call));
    return frame;
}

size_t binary_frames_from(struct binary *binary, uint64_t address, uint64_t call, struct frame *frames,
                          size_t capacity)
{
    if (binary_is_merged(binary, address)) {
        frames[0] = merged_frame(binary, address, call);
        return 1;
    }
    struct scopes scopes;
    scopes_at(binary, address, &scopes);
    struct frame place = place_of_code(binary, &scopes, address);
    size_t count = 0;
    if (scopes.merged_call.addr) {
        if (capacity > 1)
            frames[count++] = merged_inlined_frame(binary, &scopes);
        place = place_of_call(binary, scopes.unit, &scopes.merged_call);
    }
    for (size_t i = scopes.count; i-- > 1;) {
        /* clang inlines a region's body into a function that only starts it. */
        if (dwarf_tag(&scopes.dies[i]) != DW_TAG_inlined_subroutine ||
            is_outlined(die_symbol(&scopes.dies[i])))
            continue;
        /* Short of room, the program's own outer frames matter more than a library's middle ones. */
        if (count == capacity - 1 && count > 1)
            memmove(frames + 1, frames + 2, (--count - 1) * sizeof *frames);
        if (count < capacity - 1)
            frames[count++] = frame_of(binary, &scopes.dies[i], place, NULL);
        place = place_of_call(binary, scopes.unit, &scopes.dies[i]);
    }
    Dwarf_Die *function = scopes.count ? &scopes.dies[0] : NULL;
    const char *symbol = function && dwarf_diename(function) ? NULL : routine_name(binary, address);
    frames[count++] = frame_of(binary, function, place, symbol);
    return count;
}

const char *binary_function(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symbol_at(binary, SYMBOL_CODE, address);
    return symbol ? symbol_name(binary, symbol->raw) : NULL;
}

size_t binary_frames(struct binary *binary, uint64_t address, struct frame *frames, size_t capacity)
{
    return binary_frames_from(binary, address, 0, frames, capacity);
}
