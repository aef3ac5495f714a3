/* The malloc family. Every call goes on to the program's allocator unchanged. For a block that is not
 * followed, that takes a few instructions and a jump. */
#include "preload/blocks.h"
#include "preload/module.h"
#include "preload/next.h"
#include "preload/private_heap.h"
#include "preload/selection.h"
#include "preload/start.h"

/* Calls that the allocator makes meanwhile to the rest of the family are passed through. */
#define FOLLOW(call, size) (self.mode = MODE_PASSING, follow_block(call, size, CALLER))

/* Reached by a jump, so its caller is the program. */
static OUT_OF_LINE void *followed_malloc(size_t size)
{
    if (is_tracking())
        return FOLLOW(next.malloc(size), size);
    return self.mode == MODE_PRIVATE ? private_allocate(size) : next.malloc(size);
}

EXPORT void *malloc(size_t size)
{
    return IS_SKIPPED(size) ? next.malloc(size) : followed_malloc(size);
}

/* The loader gives a new thread a table with an entry for each module that has thread-local data, and the
 * tracker is one. The heap gets the request that it would have got without that entry. */
static void *allocate_thread_table(size_t count, size_t size)
{
    struct private_block *table = private_allocate(count * size);
    if (!table)
        return next.calloc(count, size);
    table->stand_in = next.calloc(count - 1, size);
    return table;
}

static OUT_OF_LINE void *followed_calloc(size_t count, size_t size)
{
    if (is_tracking())
        return FOLLOW(next.calloc(count, size), count * size);
    if (self.mode == MODE_CREATING && count > 1 && is_loader_code((uintptr_t)__builtin_return_address(0)))
        return allocate_thread_table(count, size);
    return self.mode == MODE_PRIVATE ? private_allocate(count * size) : next.calloc(count, size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return IS_SKIPPED(count * size) ? next.calloc(count, size) : followed_calloc(count, size);
}

static OUT_OF_LINE void followed_free(void *block)
{
    if (is_private(block) && !(block = private_free(block)))
        return;
    /* Otherwise a thread that only frees is not worth meeting, and may be on its way out. */
    if (!next.free)
        meet_thread();
    note_free(block);
    if (block)
        next.free(block);
}

EXPORT void free(void *block)
{
    if (UNLIKELY(is_followed(block) || is_private(block) || !next.free))
        followed_free(block);
    else
        next.free(block);
}

static OUT_OF_LINE void *reallocate_private(struct private_block *block, size_t size)
{
    if (size <= sizeof block->bytes)
        return block;
    void *moved = self.mode == MODE_PRIVATE ? NULL : next.realloc(block->stand_in, size);
    if (moved) {
        memcpy(moved, block->bytes, sizeof block->bytes);
        private_free(block);
    }
    return moved;
}

static OUT_OF_LINE void *reallocate(void *block, size_t size)
{
    if (!is_followed(block))
        return next.realloc(block, size);
    struct draft release = begin_release(block);
    void *moved = next.realloc(block, size);
    finish_release(&release, block, moved || !size); // NOLINT(clang-analyzer-unix.Malloc): only its address
    return moved;
}

static OUT_OF_LINE void *followed_realloc(void *block, size_t size)
{
    if (is_tracking())
        return FOLLOW(reallocate(block, size), size);
    return self.mode == MODE_PRIVATE && !block ? private_allocate(size) : reallocate(block, size);
}

EXPORT void *realloc(void *block, size_t size)
{
    if (UNLIKELY(is_private(block)))
        return reallocate_private(block, size);
    if (!IS_SKIPPED(size))
        return followed_realloc(block, size);
    return UNLIKELY(is_followed(block)) ? reallocate(block, size) : next.realloc(block, size);
}

#define ALLOCATE(call, size) (!IS_SKIPPED(size) && is_tracking() ? FOLLOW(call, size) : (call))

EXPORT void *memalign(size_t alignment, size_t size)
{
    return ALLOCATE(next.memalign(alignment, size), size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(next.aligned_alloc(alignment, size), size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (IS_SKIPPED(size) || !is_tracking())
        return next.posix_memalign(block, alignment, size);
    int failure;
    FOLLOW((failure = next.posix_memalign(block, alignment, size)) ? NULL : *block, size);
    return failure;
}

EXPORT void *valloc(size_t size)
{
    return ALLOCATE(next.valloc(size), size);
}

EXPORT void *pvalloc(size_t size)
{
    return ALLOCATE(next.pvalloc(size), roundup(size, (size_t)getpagesize()));
}
