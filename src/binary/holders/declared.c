#include "binary/holders/declared.h"

/* What an inlined call makes: its result, or for a constructor, its object. */
static const struct slot_layout *product_of(struct holder_finder *finder, struct binary *binary,
                                            Dwarf_Die call)
{
    const struct slot_layout *result = layout_of_variable(finder, binary, &call);
    const struct slot_layout *class = result->size ? NULL : class_of_method(finder, binary, &call);
    const char *name = dwarf_diename(&call) ?: "";
    size_t length = class ? strcspn(class->name, "<") : 0;
    return class && strcspn(name, "<") == length && strncmp(name, class->name, length) == 0 ? class : result;
}

/* With several pointers, it would not be known which one has the block. */
static const struct pointer_slot *only_slot(const struct slot_layout *layout)
{
    for (size_t i = 1; i < layout->count; i++)
        if (strcmp(layout->slots[i].path, layout->slots[0].path) != 0)
            return NULL;
    return layout->count && layout->slots[0].kind != SLOT_ARRAY ? layout->slots : NULL;
}

/* Of the variables that the call's line declares in the scopes from `first` to `end`, the last before it. */
static bool variable_on_line(const struct allocating_frame *frame, size_t first, size_t end,
                             struct frame place, Dwarf_Die *found)
{
    uint64_t best_column = 0;
    bool any = false;
    for (size_t i = first; i < end; i++) {
        Dwarf_Die scope = frame->scopes.dies[i];
        DIE_EACH_CHILD (child, &scope) {
            if (dwarf_tag(&child) != DW_TAG_variable || die_number(&child, DW_AT_decl_line, 0) != place.line)
                continue;
            uint64_t column = die_number(&child, DW_AT_decl_column, 0);
            if (any && (!column || !place.column))
                return false;
            if ((column <= place.column || !place.column) && column >= best_column) {
                *found = child;
                best_column = column;
                any = true;
            }
        }
    }
    return any && is_written_name(dwarf_diename(found));
}

static bool is_raw_pointer(const struct slot_layout *layout)
{
    return layout->count && !layout->is_record && layout->slots[0].kind == SLOT_POINTER;
}

bool declared_at_call(const struct allocating_frame *frame, bool returned, struct holder *holder)
{
    const struct slot_layout *product = NULL; /* of the next inlined call inwards, if there is one */
    size_t end = frame->scopes.count, level = 0;
    for (size_t i = end; i--;) {
        struct root root = {frame->binary, .function = frame->scopes.dies[i]};
        if (dwarf_tag(&root.function) == DW_TAG_lexical_block)
            continue;
        bool library = is_library_entry(frame->binary, &root.function);
        if (!library && variable_on_line(frame, i, end, frame->places[level], &root.variable)) {
            const struct slot_layout *layout =
                layout_of_variable(frame->finder, frame->binary, &root.variable);
            const struct pointer_slot *slot = only_slot(layout);
            bool gets_it = is_raw_pointer(layout) ? returned && (!product || is_raw_pointer(product))
                                                  : product && strcmp(product->name, layout->name) == 0;
            struct spelling spelling;
            if (!slot || !gets_it ||
                !spell_route(frame->finder, &root, &(struct route){{{(int64_t)slot->offset, false}}, 1},
                             &spelling))
                return false;
            bool in_wrapper = is_raw_pointer(layout) && dwarf_hasattr_integrate(&root.function, DW_AT_type) &&
                              layout_of_type(frame->finder, frame->binary, slot->target)->size <= 1;
            if (!in_wrapper) {
                *holder = holder_of(&root, &spelling);
                return true;
            }
        }
        product = product_of(frame->finder, frame->binary, root.function);
        if (!library && !product->count)
            return false;
        end = i;
        level++;
    }
    return false;
}
