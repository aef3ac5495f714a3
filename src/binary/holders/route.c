#include "binary/holders/route.h"

#include "binary/types.h"

#include <inttypes.h>

struct speller {
    struct holder_finder *finder;
    struct binary *binary;
    bool fortran, has_arrows;
    char text[256];
    size_t length, owner_length, indices;
    const char *separator; /* before the next member, where that is not the usual one */
    Dwarf_Die last_named;  /* the variable or member */
    bool is_bare_this, is_indirect;
};

PRINTF_LIKE(2, 3) static void append(struct speller *speller, const char *format, ...)
{
    if (speller->length >= sizeof speller->text)
        return;
    char *end = speller->text + speller->length;
    size_t room = sizeof speller->text - speller->length;
    speller->length += (size_t)WITH_ARGUMENTS(format, vsnprintf(end, room, format, arguments));
}

static void append_index(struct speller *speller, bool known, uint64_t index)
{
    char letter = (char)('i' + speller->indices % 5);
    if (speller->fortran) /* its lower bounds are not known here */
        append(speller, "(%c)", letter);
    else if (known)
        append(speller, "[%" PRIu64 "]", index);
    else
        append(speller, "[%c]", letter);
    speller->indices += speller->fortran || !known;
    speller->separator = NULL;
}

static void append_members(struct speller *speller, const char *path)
{
    while (*path++) {
        append(speller, "%s", speller->separator ?: speller->fortran ? "%" : ".");
        speller->owner_length = speller->length;
        size_t length = strcspn(path, ".");
        append(speller, "%.*s", (int)length, path);
        path += length;
        speller->separator = NULL;
        speller->is_bare_this = false;
    }
}

static const struct pointer_slot *slot_at_offset(const struct slot_layout *layout, uint64_t offset)
{
    for (const struct pointer_slot *slot = layout->slots; slot < layout->slots + layout->count; slot++)
        if (slot->kind == SLOT_ARRAY
                ? offset >= slot->offset && (!slot->size || offset - slot->offset < slot->size)
                : offset == slot->offset)
            return slot;
    return NULL;
}

static bool has_array(const struct slot_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        if (layout->slots[i].kind == SLOT_ARRAY)
            return true;
    return false;
}

/* Goes down through members and arrays to the pointer. */
static const struct pointer_slot *spell_within(struct speller *speller, const struct slot_layout *layout,
                                               uint64_t offset, bool indexed)
{
    for (unsigned depth = 0; depth < TYPE_DEPTH_MAX; depth++) {
        const struct pointer_slot *slot = slot_at_offset(layout, offset);
        /* As in `table[i - 1]`, an index can make the offset that of a neighbour. */
        bool may_be_indexed = slot && (slot->kind == SLOT_ARRAY || slot->kind == SLOT_NODES);
        if (!slot || (indexed && !may_be_indexed && (!depth || has_array(layout))))
            return NULL;
        append_members(speller, slot->path);
        speller->last_named = *slot->path ? slot->member : speller->last_named;
        if (slot->kind != SLOT_ARRAY)
            return slot;
        layout = layout_of_type(speller->finder, speller->binary, slot->target);
        if (!layout->size)
            return NULL;
        offset -= slot->offset;
        append_index(speller, !indexed, offset / layout->size);
        offset %= layout->size;
    }
    return NULL;
}

/* Goes through the pointer `from` to the next one. */
static const struct pointer_slot *spell_hop(struct speller *speller, const struct pointer_slot *from,
                                            struct hop hop, bool from_root)
{
    const struct slot_layout *layout = layout_of_type(speller->finder, speller->binary, from->target);
    if (!layout->size || (hop.offset < 0 && (!hop.indexed || has_array(layout))))
        return NULL;
    if (hop.offset < 0)
        hop.offset = hop.offset % (int64_t)layout->size + (int64_t)layout->size;
    uint64_t offset = (uint64_t)hop.offset;
    const struct pointer_slot *inner = slot_at_offset(layout, offset);
    bool sequence = from->kind == SLOT_SEQUENCE;
    if (sequence || (hop.indexed && (!has_array(layout) || (offset >= layout->size && !inner))) ||
        (!layout->is_record && offset && !inner)) {
        append_index(speller, !hop.indexed && !sequence, offset / layout->size);
        return spell_within(speller, layout, offset % layout->size,
                            hop.indexed && has_array(layout) && offset < layout->size);
    } else if (!layout->is_record && inner && inner->kind != SLOT_ARRAY) {
        speller->is_indirect = from->kind == SLOT_POINTER && speller->has_arrows && from_root;
        if (from->kind == SLOT_POINTER && speller->has_arrows && !from_root)
            append_index(speller, true, 0);
    }
    if (!speller->separator && from->kind == SLOT_POINTER && speller->has_arrows)
        speller->separator = "->";
    /* Past the end of a struct lie the members of a derived one, which are unknown. */
    return spell_within(speller, layout, offset, hop.indexed);
}

static bool is_this(Dwarf_Die *variable)
{
    enum language language = die_language(variable);
    return language != LANGUAGE_FORTRAN && dwarf_tag(variable) == DW_TAG_formal_parameter &&
           strcmp(dwarf_diename(variable) ?: "", language == LANGUAGE_RUST ? "self" : "this") == 0;
}

static void spell_root(struct speller *speller, struct root root, const struct slot_layout *layout)
{
    Dwarf_Die container;
    if (is_this(&root.variable) && layout->count && !layout->is_record) {
        const char *class = layout_of_type(speller->finder, root.binary, layout->slots[0].target)->name;
        append(speller, "%.*s", (int)strcspn(class, "<"), class);
        speller->separator = *class ? "::" : "";
        speller->is_bare_this = true;
        return;
    }
    if (!root.function.addr && die_container(root.binary, &root.variable, &container) &&
        is_record_tag(dwarf_tag(&container)) && dwarf_diename(&container))
        append(speller, "%s::", dwarf_diename(&container));
    append(speller, "%s", dwarf_diename(&root.variable));
}

bool spell_route(struct holder_finder *finder, const struct root *root, const struct route *route,
                 struct spelling *spelling)
{
    Dwarf_Die variable = root->variable;
    struct speller speller = {finder, root->binary, .fortran = die_language(&variable) == LANGUAGE_FORTRAN,
                              .last_named = variable};
    speller.has_arrows = !speller.fortran && die_language(&variable) != LANGUAGE_RUST;
    const struct slot_layout *layout = layout_of_variable(finder, root->binary, &variable);
    bool parameter = dwarf_tag(&variable) == DW_TAG_formal_parameter;
    spell_root(&speller, *root, layout);
    const struct pointer_slot *slot = NULL;
    for (size_t i = 0; i < route->count && !(slot && slot->kind == SLOT_NODES); i++) {
        struct hop hop = route->hops[i];
        slot = i ? spell_hop(&speller, slot, hop,
                             i == 1 && route->count == 2 && !speller.owner_length && !speller.indices)
                 : spell_within(&speller, layout, (uint64_t)hop.offset, hop.indexed);
        if (!slot)
            return false;
    }
    if (speller.is_bare_this || speller.length >= sizeof speller.text)
        return false;
    *spelling = (struct spelling){
        {.expression = intern_format(&finder->texts, "%s%s", speller.is_indirect ? "*" : "", speller.text),
         .owner_length = (uint32_t)speller.owner_length,
         .borrowed = parameter},
        speller.last_named,
        slot};
    return spelling->holder.expression;
}

struct holder holder_of(const struct root *root, const struct spelling *spelling)
{
    struct holder holder = spelling->holder;
    Dwarf_Die function = root->function, type = spelling->last_named;
    holder.function = function.addr ? function_name(root->binary, &function) : NULL;
    holder.type = die_follow(&type, DW_AT_type, &type) ? type_name(root->binary, &type) : NULL;
    return holder;
}

const struct slot_layout *class_of_method(struct holder_finder *finder, struct binary *binary,
                                          Dwarf_Die *method)
{
    Dwarf_Die declared = *method;
    die_follow(&declared, DW_AT_abstract_origin, &declared); /* an inlined call may leave parameters out */
    DIE_EACH_CHILD (child, &declared) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        const struct slot_layout *self = layout_of_variable(finder, binary, &child);
        return is_this(&child) && self->count && !self->is_record
                   ? layout_of_type(finder, binary, self->slots[0].target)
                   : NULL;
    }
    return NULL;
}
