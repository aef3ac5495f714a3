/* Applies a site's remedies to its heap blocks. `site` is as match_site gives it, and may be NULL. */
#ifndef REMEDY_BLOCKS_H
#define REMEDY_BLOCKS_H

#include "remedy/kept.h"
#include "remedy/placement.h"
#include "remedy/pools.h"

/* A pooled block or one that was kept. NULL if the program's allocator has to provide it. */
INLINE void *provide_block(const struct plan_site *site, size_t size, size_t alignment)
{
    if (LIKELY(!site) || !alignment || !powerof2(alignment))
        return NULL;
    if (size > LARGEST_POOLED_BLOCK)
        return site->remedies & REMEDY_KEEP ? kept_reuse(site, size, alignment) : NULL;
    bool pooled = site->remedies & (REMEDY_KEEP | REMEDY_SEPARATE | REMEDY_POOL);
    return pooled ? pool_allocate(site, size, alignment) : NULL;
}

/* Takes what the program's allocator provided, which may be NULL, and returns it. */
INLINE void *adopt_block(const struct plan_site *site, void *block, size_t size)
{
    if (LIKELY(!site) || !block || size <= LARGEST_POOLED_BLOCK)
        return block;
    bool kept = site->remedies & REMEDY_KEEP && kept_add(site, block, size);
    if (place_block(site, block, real.knows_sizes ? real.malloc_usable_size(block) : size) || kept)
        TALLY(changed);
    return block;
}

/* False if the block is for the program's allocator to free. */
INLINE bool take_back_block(void *block)
{
    if (is_pooled(block)) {
        pool_free(block);
        return true;
    }
    if (kept_free(block))
        return true;
    note_release(block);
    return false;
}

#endif
