/* Finds the variable that holds each sampled allocation site's blocks. The allocating code is asked first.
 * Where that gives no name, or only a parameter's, the pointers of the running program are searched. */
#ifndef RESOLVE_SITE_HOLDERS_H
#define RESOLVE_SITE_HOLDERS_H

#include "binary/holders/holders.h"
#include "resolve/accessor.h"
#include "resolve/naming_budget.h"
#include "resolve/sites.h"

struct site_holders {
    struct sites *sites;
    bool surveys;
    struct naming_budget budget;
    struct table objects, followed_chains;
    uint64_t samples;
};

struct site_holders site_holders_start(struct sites *sites, bool surveys);
void site_holders_free(struct site_holders *holders);

/* The best name so far for the site `object`, one of whose blocks the accessor touched. Its strings are the
 * journal's. */
struct holder site_holder(struct site_holders *holders, const struct accessor *accessor,
                          const struct heap_block *block, uint32_t object);

#endif
