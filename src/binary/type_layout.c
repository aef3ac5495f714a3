#include "binary/type_layout.h"

#include "binary/types.h"

#define ANYWHERE UINT64_MAX

bool type_is_open_ended(const struct type *type)
{
    while (type->kind == TYPE_STRUCT && type->member_count)
        type = type->members[type->member_count - 1].type;
    return type->kind == TYPE_ARRAY && !type->size;
}

/* The element or member that holds `*offset`, which becomes an offset within that. NULL if several do. */
static const struct type *step_inside(const struct type *type, uint64_t *offset)
{
    if (type->kind == TYPE_ARRAY) {
        *offset %= type->element->size;
        return type->element;
    }
    const struct type_member *found = NULL;
    for (const struct type_member *member = type->members; member < type->members + type->member_count;
         member++) {
        bool empty = member->type->kind == TYPE_STRUCT && !member->type->member_count;
        if (member->offset > *offset || empty ||
            (member->type->size && *offset - member->offset >= member->type->size))
            continue;
        if (found && type->kind == TYPE_UNION)
            return NULL;
        found = member;
    }
    if (found)
        *offset -= found->offset;
    return found ? found->type : NULL;
}

const struct type *type_pointer_at(const struct type *type, uint64_t offset)
{
    while (type && type->kind != TYPE_SCALAR)
        type = step_inside(type, &offset);
    return offset == 0 && type_is_pointer(type) ? type : NULL;
}

bool type_holds(const struct type *outer, uint64_t offset, const struct type *inner)
{
    for (; outer; outer = outer->kind == TYPE_SCALAR ? NULL : step_inside(outer, &offset))
        if (offset == 0 && outer->size == inner->size && strcmp(outer->name, inner->name) == 0)
            return true;
    return false;
}

/* Nested unions can offer very many ways down, so `visits` runs out. */
static bool find_within(const struct type *outer, uint64_t offset, const struct type *inner, unsigned *visits)
{
    if (!*visits || (outer->size < inner->size && !type_is_open_ended(outer)))
        return false;
    --*visits;

    bool both_scalars = offset == 0 && outer->kind == TYPE_SCALAR && inner->kind == TYPE_SCALAR;
    if ((offset == 0 || offset == ANYWHERE) && outer->size == inner->size &&
        (both_scalars || strcmp(outer->name, inner->name) == 0))
        return true;
    if (outer->element)
        return find_within(outer->element, offset == ANYWHERE ? offset : offset % outer->element->size, inner,
                           visits);
    for (size_t i = 0; i < outer->member_count && outer->members[i].offset <= offset; i++) {
        const struct type_member *member = &outer->members[i];
        uint64_t within = offset == ANYWHERE ? offset : offset - member->offset;
        if ((within == ANYWHERE || within < member->type->size || type_is_open_ended(member->type)) &&
            find_within(member->type, within, inner, visits))
            return true;
    }
    return false;
}

bool type_may_hold_at(const struct type *outer, uint64_t offset, const struct type *inner)
{
    enum { VISITS_MAX = 4096 };
    return find_within(outer, offset, inner, &(unsigned){VISITS_MAX});
}

bool array_may_hold_at(const struct type *element, uint64_t offset, const struct type *inner)
{
    return type_may_hold_at(
        element, element->size && !type_is_open_ended(element) ? offset % element->size : offset, inner);
}

bool type_contains(const struct type *outer, const struct type *inner)
{
    return type_may_hold_at(outer, ANYWHERE, inner);
}
