/* The malloc family. What the plan does not name goes on to the program's allocator unchanged. */
#include "remedy/blocks.h"
#include "remedy/match.h"
#include "remedy/start.h"

#include <malloc.h>

#define ALLOCATE(size, alignment, call)                                                                      \
    ({                                                                                                       \
        const struct plan_site *site_ = match_site(CALLER);                                                  \
        void *block_ = provide_block(site_, size, alignment);                                                \
        block_ ? block_ : !site_ ? (call) : adopt_block(site_, call, size);                                  \
    })

EXPORT void *malloc(size_t size)
{
    return ready_to_allocate() ? ALLOCATE(size, 1, real.malloc(size)) : NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return ready_to_allocate() ? ALLOCATE(size, alignment, real.memalign(alignment, size)) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return ready_to_allocate() ? ALLOCATE(size, alignment, real.aligned_alloc(alignment, size)) : NULL;
}

EXPORT void *valloc(size_t size)
{
    return ready_to_allocate() ? ALLOCATE(size, (size_t)getpagesize(), real.valloc(size)) : NULL;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    if (!ready_to_allocate())
        return ENOMEM;
    const struct plan_site *site = alignment % sizeof(void *) ? NULL : match_site(CALLER);
    void *block = provide_block(site, size, alignment);
    if (block) {
        *result = block;
        return 0;
    }
    int failure = real.posix_memalign(result, alignment, size);
    if (!failure)
        adopt_block(site, *result, size);
    return failure;
}

EXPORT void *calloc(size_t count, size_t item_size)
{
    if (!ready_to_allocate())
        return NULL;
    size_t size;
    const struct plan_site *site =
        __builtin_mul_overflow(count, item_size, &size) ? NULL : match_site(CALLER);
    void *block = provide_block(site, size, 1);
    return block ? memset(block, 0, size) : adopt_block(site, real.calloc(count, item_size), size);
}

EXPORT void free(void *block)
{
    if (block && ready_to_allocate() && !take_back_block(block))
        real.free(block);
}

/* Some allocators have C23's two, and would be given our blocks. */
EXPORT void free_sized(void *block, size_t size);
void free_sized(void *block, size_t size)
{
    (void)size;
    free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    free(block);
}

EXPORT size_t malloc_usable_size(void *block)
{
    if (is_pooled(block))
        return pooled_size(block);
    return ready_to_allocate() ? real.malloc_usable_size(block) : 0;
}

/* `to` may be NULL, and is returned. */
static void *move_block(void *from, void *to, size_t size)
{
    if (to && from) {
        memcpy(to, from, MIN(size, malloc_usable_size(from)));
        free(from);
    }
    return to;
}

static void *resize_pooled(const struct plan_site *site, void *block, size_t size)
{
    if (!size) {
        pool_free(block);
        return NULL;
    }
    if (size <= pooled_size(block))
        return block;
    void *moved = provide_block(site, size, 1);
    return move_block(block, moved ? moved : adopt_block(site, real.malloc(size), size), size);
}

EXPORT void *realloc(void *block, size_t size)
{
    if (!ready_to_allocate())
        return NULL;
    const struct plan_site *site = match_site(CALLER);
    if (is_pooled(block))
        return resize_pooled(site, block, size);
    if (block && kept_resize(block, size))
        return block;
    void *moved = !block || (size && real.knows_sizes) ? provide_block(site, size, 1) : NULL;
    if (moved)
        return move_block(block, moved, size);
    note_release(block);
    return adopt_block(site, real.realloc(block, size), size);
}
