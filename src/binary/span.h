/* Ranges of addresses, and searches in sorted lists of them. */
#ifndef BINARY_SPAN_H
#define BINARY_SPAN_H

#include "base/util.h"

/* The first member of whatever is looked up by address. */
struct span {
    uint64_t start, size;
};

static inline bool span_holds(struct span span, uint64_t address)
{
    return address - span.start < span.size;
}

int span_compare(const void *a, const void *b);
/* How many of the sorted items start at or before `address`. They need only begin with their start. */
size_t spans_up_to(const void *items, size_t count, size_t item_size, uint64_t address);
/* The item that holds `address` and starts nearest to it, or NULL. */
void *spans_find(const void *items, size_t count, size_t item_size, uint64_t address);
/* The same for a vector, or anything else with `items` and `count`. */
#define SPANS_UP_TO(vec, address) spans_up_to((vec)->items, (vec)->count, sizeof *(vec)->items, address)
#define SPAN_AT(vec, address)                                                                                \
    ((__typeof__((vec)->items))spans_find((vec)->items, (vec)->count, sizeof *(vec)->items, address))

#endif
