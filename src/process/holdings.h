/* How much each allocating call chain of a process holds, and the most that each site has held at once. */
#ifndef PROCESS_HOLDINGS_H
#define PROCESS_HOLDINGS_H

#include "base/vec.h"
#include "format/journal.h"

struct holding {
    uint64_t bytes, blocks;
    uint64_t most_bytes, blocks_then;
};

struct chain_holding {
    uint32_t chain;
    uint32_t site; /* its index + 1; 0 until it is known */
    struct holding held;
};

struct site_holding {
    struct holding held;
    uint32_t object;
    uint64_t recorded_bytes;
};

/* Several chains may make one site, which is known only once a sample has hit each. */
struct holdings {
    struct table chains;
    VEC(struct site_holding) sites;
};

struct holdings holdings_start(void);
/* `copy` is overwritten. False when out of memory. */
bool holdings_copy(struct holdings *copy, const struct holdings *holdings);
void holdings_free(struct holdings *holdings);

/* Negative amounts are given back. Out of memory, the chain stays unknown. */
void holdings_add(struct holdings *holdings, uint32_t chain, int64_t bytes, int64_t blocks);
/* Counts a chain towards the site `object`, and records that if it has grown by much. */
void holdings_join(struct holdings *holdings, uint32_t chain, uint32_t object, struct journal *journal);
/* Records each site that has grown at all. */
void holdings_record(struct holdings *holdings, struct journal *journal);

#endif
