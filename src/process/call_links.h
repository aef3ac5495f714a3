/* The calls of a process's allocation chains, by the tracker's numbers. A forked child shares them, page by
 * page, until it adds its own. A zeroed one is empty. */
#ifndef PROCESS_CALL_LINKS_H
#define PROCESS_CALL_LINKS_H

#include "base/vec.h"

#include <stdint.h>

/* An address in code, tied to the file that was there at the time. */
struct code_address {
    const struct mapping *mapping; /* NULL if nothing is known to be mapped there */
    uint64_t address;
};

/* One call in an allocation's chain, as EVENT_CALL defines it. */
struct call_link {
    struct code_address return_address;
    uint32_t inner;
    uint64_t hash; /* of the chain that ends here, by file and offset: the same wherever those are loaded */
};

struct call_links {
    VEC(struct link_page *) pages;
};

/* All zeros for a number that has not been defined. */
const struct call_link *call_link(const struct call_links *links, uint32_t number);
/* These give false when out of memory. */
bool call_links_define(struct call_links *links, uint32_t number, struct call_link link);
bool call_links_share(struct call_links *copy, const struct call_links *links);
void call_links_free(struct call_links *links);

#endif
