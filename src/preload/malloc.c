/* The malloc family. Every call goes on to the program's allocator unchanged. */
#include "preload/block.h"

#include <malloc.h>

_Atomic bool large_marks[1 << 13];

/* A site that always asks for one size is reported with it, which helps to tell its type. One whose sizes
 * vary is reported with all the room that the block has, so that a larger request there needs no second
 * report. */
static size_t size_to_report(uintptr_t address, size_t size, uint32_t chain)
{
    static _Atomic uint8_t usual_words[1 << CHAIN_BITS];
    size_t words = shadow_words(size);
    uint8_t usual = usual_words[chain];
    if (usual != words && usual != UINT8_MAX)
        usual_words[chain] = usual ? UINT8_MAX : (uint8_t)words;
    if (usual == UINT8_MAX && next.malloc_usable_size) {
        size_t room = next.malloc_usable_size((void *)address) / SHADOW_WORD;
        if (room - words <= shadow_slack(words) && room * SHADOW_WORD <= SHADOW_LARGEST_BLOCK)
            words = room;
    }
    return words * SHADOW_WORD;
}

void report_block(uintptr_t address, size_t size, uint32_t chain)
{
    bool small = size <= SHADOW_LARGEST_BLOCK;
    if (small)
        size = size_to_report(address, size, chain);
    else if (!*large_mark(address))
        *large_mark(address) = true;
    shadow_forget(address, size);
    if (report(REPORT_ALLOCATE, address, size, chain) && small)
        shadow_remember(address, size, chain);
}

void report_free(uintptr_t address)
{
    if (address && resting_mode == MODE_TRACKING && !shadow_has(address))
        report(REPORT_FREE, address, 0, 0);
}

/* Zeroed, and never reused. */
static void *scratch_allocate(size_t size)
{
    struct scratch *scratch = self.scratch;
    if (size >= scratch->size - scratch->used)
        return NULL;
    void *block = scratch->start + scratch->used;
    scratch->used += (size | 15) + 1;
    return memset(block, 0, size);
}

/* How many bytes of scratch memory lie from `block` on; 0 for a block of the program's. */
INLINE size_t scratch_extent(const void *block)
{
    uintptr_t offset = (uintptr_t)block - (uintptr_t)startup_heap;
    if (UNLIKELY(offset < sizeof startup_heap))
        return sizeof startup_heap - offset;
    if (LIKELY(self.mode != MODE_SCRATCH))
        return 0;
    offset = (uintptr_t)block - (uintptr_t)self.scratch->start;
    return offset < self.scratch->size ? self.scratch->size - offset : 0;
}

/* Calls that the allocator makes meanwhile to the rest of the family are passed through. */
#define TRACKED(call, size) (self.mode = MODE_PASSING, note_allocation(call, size, CALLER))

EXPORT void *malloc(size_t size)
{
    if (is_tracking())
        return TRACKED(next.malloc(size), size);
    return self.mode == MODE_SCRATCH ? scratch_allocate(size) : next.malloc(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    if (is_tracking())
        return TRACKED(next.calloc(count, size), count * size);
    return self.mode == MODE_SCRATCH ? scratch_allocate(count * size) : next.calloc(count, size);
}

EXPORT void free(void *block)
{
    if (!block || scratch_extent(block))
        return;
    /* A thread that only frees is not worth meeting, and may be on its way out. */
    if (UNLIKELY(!next.free))
        meet_thread();
    note_free(block);
    next.free(block);
}

EXPORT void *realloc(void *block, size_t size)
{
    size_t extent = scratch_extent(block);
    if (UNLIKELY(extent || (!block && self.mode == MODE_SCRATCH))) {
        void *moved = malloc(size);
        return moved && block ? memmove(moved, block, MIN(size, extent)) : moved;
    }
    if (!is_tracking())
        return next.realloc(block, size);
    note_free(block);
    return TRACKED(next.realloc(block, size), size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return is_tracking() ? TRACKED(next.memalign(alignment, size), size) : next.memalign(alignment, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return is_tracking() ? TRACKED(next.aligned_alloc(alignment, size), size)
                         : next.aligned_alloc(alignment, size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!is_tracking())
        return next.posix_memalign(block, alignment, size);
    int failure;
    TRACKED((failure = next.posix_memalign(block, alignment, size)) ? NULL : *block, size);
    return failure;
}

EXPORT void *valloc(size_t size)
{
    return is_tracking() ? TRACKED(next.valloc(size), size) : next.valloc(size);
}

EXPORT void *pvalloc(size_t size)
{
    return is_tracking() ? TRACKED(next.pvalloc(size), roundup(size, (size_t)getpagesize()))
                         : next.pvalloc(size);
}
