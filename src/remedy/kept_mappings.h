/* Anonymous mappings that stay with their site when they are unmapped. No lock is taken, since an allocator
 * may unmap with its own held. */
#ifndef REMEDY_KEPT_MAPPINGS_H
#define REMEDY_KEPT_MAPPINGS_H

#include "remedy/process.h"

/* One of just that size, zeroed and writable; or NULL. */
void *reuse_mapping(const struct plan_site *site, size_t size);
/* Keeps a new one from now on. False if too many are kept already. */
bool keep_mapping(const struct plan_site *site, void *mapping, size_t size);
/* Takes the place of munmap. False unless the range is one whole kept mapping. */
bool retain_mapping(void *mapping, size_t size);
/* Call before any other change to what is mapped in the range. */
void forget_mappings(const void *start, size_t size);

#endif
