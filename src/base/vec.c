#include "base/vec.h"

#include "base/util.h"

bool vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t larger = MAX(wanted, MAX(*capacity * 2, 4));
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, larger, item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}
