/* Scales the time in followed blocks up to the small blocks that the tracker skipped.
 *
 * The followed ones are a random part of their sites' blocks. So those around an address tell which sites
 * have blocks there, and those that an instruction was seen in tell how its time divides among the sites.
 * Where the block's size can be read from the allocator, that mostly decides. */
#ifndef RESOLVE_SKIPPED_BLOCKS_H
#define RESOLVE_SKIPPED_BLOCKS_H

#include "resolve/accessor.h"
#include "resolve/sites.h"

struct skipped_blocks {
    struct sites *sites;
    struct table instructions, credits, recursions;
};

struct skipped_blocks skipped_blocks_start(struct sites *sites);
/* Releases all that it holds, which points into binaries. It stays usable. */
void skipped_blocks_clear(struct skipped_blocks *skipped);

/* Takes each access to a followed block, once its place is named. */
void skipped_blocks_learn(struct skipped_blocks *skipped, const struct accessor *accessor,
                          const struct heap_block *block, const struct place *place);
/* For a place in no followed block. `type` is what a pointer says is there, or NULL. False, leaving the place
 * as it was, if the evidence is too little or disagrees. Fills in `block` where its bounds are found too. */
bool skipped_blocks_estimate(struct skipped_blocks *skipped, const struct accessor *accessor,
                             const struct type *type, struct place *place, struct heap_block *block);

#endif
