/* Remembers which small blocks the recorder has been told of, so that a block that comes back at the same
 * address from the same chain needs no report, and neither does its free.
 *
 * An entry is a promise that the recorder still has that block. Losing one costs only a report, so threads
 * share the table without locks; keeping one too long would give a wrong name. */
#ifndef PRELOAD_SHADOW_H
#define PRELOAD_SHADOW_H

#include "preload/channel.h"
#include "preload/preload.h"

#include <stdatomic.h>

enum {
    SHADOW_LARGEST_BLOCK = 1024,
    SHADOW_INDEX_BITS = 19,
    SHADOW_GRANULE = 16,
    SHADOW_WORD = 8, /* every allocator aligns to this, so sizes can be rounded up to it */
    /* An entry, from its low end: the size in words, the chain, and what the index leaves of the address. */
    SHADOW_SIZE_BITS = 8,
    SHADOW_TAG_SHIFT = SHADOW_SIZE_BITS + CHAIN_BITS,
};

extern _Atomic uint64_t shadow[1 << SHADOW_INDEX_BITS] __attribute__((visibility("hidden")));

/* glibc's arenas are aligned to 64 MiB, and would all begin at one index without the second term. */
INLINE _Atomic uint64_t *shadow_entry(uintptr_t address)
{
    return &shadow[(address / SHADOW_GRANULE + (address >> 26) * 0x4f1bb) % COUNT_OF(shadow)];
}

INLINE uint64_t shadow_tag(uintptr_t address)
{
    return address / sizeof shadow[0] % 2 | address / SHADOW_GRANULE / COUNT_OF(shadow) << 1;
}

INLINE uint64_t shadow_value(uintptr_t address, uint32_t chain, size_t words)
{
    return shadow_tag(address) << SHADOW_TAG_SHIFT | (uint64_t)chain << SHADOW_SIZE_BITS | words;
}

INLINE size_t shadow_words(size_t size)
{
    return (size + !size + SHADOW_WORD - 1) / SHADOW_WORD;
}

/* How much larger a known block may be: about the step between an allocator's size classes. */
INLINE size_t shadow_slack(size_t words)
{
    return 1 + words / 4;
}

INLINE bool shadow_matches(uintptr_t address, size_t size, uint32_t chain)
{
    size_t words = shadow_words(size);
    uint64_t entry = atomic_load_explicit(shadow_entry(address), memory_order_relaxed);
    return size <= SHADOW_LARGEST_BLOCK && entry - shadow_value(address, chain, words) <= shadow_slack(words);
}

INLINE bool shadow_has(uintptr_t address)
{
    uint64_t entry = atomic_load_explicit(shadow_entry(address), memory_order_relaxed);
    return entry && entry >> SHADOW_TAG_SHIFT == shadow_tag(address);
}

void shadow_start(void);
/* For a small block that was just reported, after shadow_forget. */
void shadow_remember(uintptr_t address, size_t size, uint32_t chain);
/* Drops every entry that overlaps the range. */
void shadow_forget(uintptr_t address, size_t size);
void shadow_forget_all(void);

#endif
