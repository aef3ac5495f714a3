/* Large blocks that stay with their site when they are freed. They come from the program's allocator. */
#ifndef REMEDY_KEPT_H
#define REMEDY_KEPT_H

#include "remedy/process.h"

/* A freed block of the site's that is large enough, or NULL. */
void *kept_reuse(const struct plan_site *site, size_t size, size_t alignment);
/* Keeps a new block from now on. False if too many are kept already. */
bool kept_add(const struct plan_site *site, void *block, size_t size);
/* Takes the place of free. False if the block is not a kept one. */
bool kept_free(void *block);
/* Whether it is a kept block that holds `size` bytes. If it is too small, it is no longer kept. */
bool kept_resize(void *block, size_t size);

/* Around fork. */
void kept_lock(void);
void kept_unlock(void);

#endif
