/* A growing array. A zeroed one is empty. */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        __typeof__(type) *items;                                                                             \
        size_t count, capacity;                                                                              \
    }

/* Makes room for `wanted` items in all. False when out of memory. */
#define vec_reserve(vec, wanted)                                                                             \
    ((wanted) <= (vec)->capacity || vec_grow(&(vec)->items, &(vec)->capacity, wanted, sizeof *(vec)->items))

/* Appends the value, which may be a compound literal. False when out of memory. */
#define vec_push(vec, ...)                                                                                   \
    (vec_reserve(vec, (vec)->count + 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

/* Appends `added` items. False when out of memory. */
#define vec_append(vec, source, added)                                                                       \
    (!(added) || (vec_reserve(vec, (vec)->count + (added)) &&                                                \
                  (memcpy((vec)->items + (vec)->count, source, (added) * sizeof *(vec)->items),              \
                   (vec)->count += (added), true)))

/* For numbers and pointers. */
#define vec_contains(vec, wanted)                                                                            \
    ({                                                                                                       \
        size_t at_ = 0;                                                                                      \
        while (at_ < (vec)->count && (vec)->items[at_] != (wanted))                                          \
            at_++;                                                                                           \
        at_ < (vec)->count;                                                                                  \
    })

#define vec_sort(vec, compare)                                                                               \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (void)memset(vec, 0, sizeof *(vec)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define VEC_EACH(item, vec)                                                                                  \
    for (__typeof__(&*(vec)->items) item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
#define ARRAY_EACH(item, array, count)                                                                       \
    for (__typeof__(&*(array)) item = (array); item && item < (array) + (count); item++)
// NOLINTEND(bugprone-macro-parentheses)

bool vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Before a declaration: the array is freed when the variable leaves its scope. */
#define AUTO_VEC AUTO_FREE

#endif
