#include "binary/span.h"

int span_compare(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static struct span *span_of(const void *items, size_t item_size, size_t index)
{
    return (struct span *)((const char *)items + index * item_size);
}

size_t spans_up_to(const void *items, size_t count, size_t item_size, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

void *spans_find(const void *items, size_t count, size_t item_size, uint64_t address)
{
    /* A few smaller spans may lie inside the one that holds the address. */
    enum { NESTED_MAX = 16 };
    size_t end = spans_up_to(items, count, item_size, address);
    for (size_t back = 1; back <= MIN(end, NESTED_MAX); back++)
        if (span_holds(*span_of(items, item_size, end - back), address))
            return span_of(items, item_size, end - back);
    return NULL;
}
