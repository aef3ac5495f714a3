/* Notes how an object can be recognised in another run of the same files. */
#ifndef RESOLVE_ORIGINS_H
#define RESOLVE_ORIGINS_H

#include "process/process.h"

struct origins {
    struct journal *journal;
    struct table keys; /* zeroed at first */
};

/* The first `depth` calls of the chain, from the allocator outwards, are those that tell the site. */
void note_site_origin(struct origins *origins, uint32_t object, const struct process *process, uint32_t chain,
                      size_t depth);
void note_global_origin(struct origins *origins, uint32_t object, const struct module *module,
                        uint64_t linked_address);

#endif
