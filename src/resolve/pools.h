/* Splits the blocks of a site that hold several types into one object for each type.
 *
 * Samples are named as they come, so the site's own object stands for the first type that is seen in it. */
#ifndef RESOLVE_POOLS_H
#define RESOLVE_POOLS_H

#include "process/heap.h"
#include "resolve/elements.h"
#include "resolve/sites.h"

struct pools {
    struct dictionary *dictionary;
    struct table by_object; /* zeroed at first */
};

void pools_free(struct pools *pools);
/* Call when binaries were closed. */
void pools_forget_types(struct pools *pools);

/* The object that an access to `element` in a block belongs to; 0 if the site is not a pool. `declared` is
 * what the allocation says the block is an array of, or NULL. Fills in an unknown element, if it lies in a
 * known array. */
uint32_t pool_part(struct pools *pools, const struct site *site, const struct heap_block *block,
                   const struct type *declared, uint64_t address, struct element *element);
bool is_pool(const struct pools *pools, const struct site *site);
/* The pointer through which one part's accesses reach its array; NULL if there is none, or several. */
const char *pool_part_variable(const struct pools *pools, const struct site *site, uint32_t object);

#endif
