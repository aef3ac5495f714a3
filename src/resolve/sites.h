/* Turns the tracker's chains of return addresses into allocation sites. */
#ifndef RESOLVE_SITES_H
#define RESOLVE_SITES_H

#include "resolve/codes.h"
#include "resolve/dictionary.h"
#include "resolve/origins.h"

struct site {
    uint32_t object; /* 0 if the chain is unknown */
    const struct type *type;
    /* Defines the object. It is a pool from the start if its blocks are an allocator's own. */
    struct object_entry entry;
};

struct sites {
    struct journal *journal;
    struct codes *codes;
    struct dictionary *dictionary;
    struct holder_finder *finder;
    struct origins origins;
    struct table known; /* zeroed at first */
};

/* Releases all that it holds, which points into binaries. It stays usable. */
void sites_clear(struct sites *sites);

struct site site_of(struct sites *sites, const struct process *process, uint32_t chain);

/* The variables that a chain's code gives its blocks to. */
struct holders holders_of_chain(struct sites *sites, const struct process *process, uint32_t chain);

#endif
