#include "base/id_list.h"

#include <ctype.h>
#include <errno.h>

enum { LARGEST_ID = 1 << 20 };

int id_list_parse(const char *text, id_list *ids)
{
    while (*text) {
        char *end;
        if (!isdigit((unsigned char)*text))
            return -EINVAL;
        long first = strtol(text, &end, 10), last = first;
        if (*end == '-' && isdigit((unsigned char)end[1]))
            last = strtol(end + 1, &end, 10);
        if (last < first || last > LARGEST_ID || ids->count > LARGEST_ID || (*end && *end != ','))
            return -EINVAL;
        for (long id = first; id <= last; id++)
            if (!vec_push(ids, (int)id))
                return -ENOMEM;
        text = *end ? end + 1 : end;
    }
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

void id_list_normalise(id_list *ids)
{
    size_t kept = 0;
    vec_sort(ids, compare_ids);
    VEC_EACH (id, ids)
        if (!kept || ids->items[kept - 1] != *id)
            ids->items[kept++] = *id;
    ids->count = kept;
}

size_t id_list_position(const id_list *ids, int id)
{
    const int *found = ids->count ? bsearch(&id, ids->items, ids->count, sizeof id, compare_ids) : NULL;
    return found ? (size_t)(found - ids->items) : SIZE_MAX;
}
