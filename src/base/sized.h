/* Public structs that begin with their own size, passed by callers built against any release. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include <stallmap/base.h>

/* Copies the caller's struct, or NULL for all defaults, over ours. Fields that the caller lacks become
 * zero; fields that we lack must be zero. */
int sized_read(void *ours, size_t our_size, const void *theirs, struct stallmap_error *error);

/* Fills as much of the caller's struct as it has room for. */
void sized_write(void *theirs, const void *ours, size_t our_size);

#endif
