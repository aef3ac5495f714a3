/* Asks the kernel for huge pages or for certain nodes, and finds out what it gave. */
#ifndef REMEDY_PLACEMENT_H
#define REMEDY_PLACEMENT_H

#include "remedy/process.h"

/* False if the site has no such remedy, the block is too small for it, or the kernel refused. */
bool place_block(const struct plan_site *site, void *block, size_t size);
/* Call before a block is freed, moved or unmapped. */
void note_release(void *block);
/* Whether the address is in a block whose nodes the plan has chosen. */
bool has_planned_nodes(uintptr_t address);
/* Notes in the plan's outcome where the pages of the live blocks are. */
void inspect_placement(void);

#endif
