#include "preload/shadow.h"

#include <sys/mman.h>

#define PAGE SMALLEST_PAGE
#define SWEEP_SIZE (UINT64_C(256) << 20) /* from here on, one pass over the table is quicker */
#define SEVERAL_PAGES UINT32_MAX

_Alignas(LARGEST_PAGE) _Atomic uint64_t shadow[1 << SHADOW_INDEX_BITS];

/* Which pages may have entries, so that a large block need not look at each of its granules. A mark is 0, a
 * page's tag, or SEVERAL_PAGES for good. */
static _Atomic uint32_t page_marks[1 << 16];

static _Atomic uint32_t *mark_of(uintptr_t address)
{
    return &page_marks[(address / PAGE + (address >> 26) * 0x9e3) % COUNT_OF(page_marks)];
}

static uint32_t page_tag(uintptr_t address)
{
    return (uint32_t)(address >> 26) + 1;
}

void shadow_start(void)
{
    /* An empty table is always right, and fork is quicker for not copying it. */
    madvise(shadow, sizeof shadow, MADV_WIPEONFORK);
}

void shadow_remember(uintptr_t address, size_t size, uint32_t chain)
{
    _Atomic uint32_t *mark = mark_of(address);
    uint32_t seen = *mark, tag = page_tag(address);
    if (seen != tag && seen != SEVERAL_PAGES && (seen || !atomic_compare_exchange_strong(mark, &seen, tag)) &&
        seen != tag)
        *mark = SEVERAL_PAGES;
    atomic_store_explicit(shadow_entry(address), shadow_value(address, chain, shadow_words(size)),
                          memory_order_release);
}

/* The end of the remembered block that starts in the granule, or 0. */
INLINE uintptr_t end_of_block_in(uintptr_t granule)
{
    uint64_t entry = atomic_load_explicit(shadow_entry(granule), memory_order_acquire);
    uint64_t second_word = (entry >> SHADOW_TAG_SHIFT) - shadow_tag(granule);
    if (!entry || second_word > 1)
        return 0;
    return granule + (second_word + entry % (1 << SHADOW_SIZE_BITS)) * SHADOW_WORD;
}

INLINE void drop(_Atomic uint64_t *entry)
{
    atomic_store_explicit(entry, 0, memory_order_relaxed);
}

/* Remembered blocks never overlap, so only the nearest can reach this far. */
static void forget_block_covering(uintptr_t address)
{
    uintptr_t granule = address - address % SHADOW_GRANULE;
    for (uintptr_t back = SHADOW_GRANULE; back <= SHADOW_LARGEST_BLOCK; back += SHADOW_GRANULE) {
        uintptr_t end = end_of_block_in(granule - back);
        if (end > address)
            drop(shadow_entry(granule - back));
        if (end)
            return;
    }
}

static void forget_within_page(uintptr_t start, uintptr_t end)
{
    uint32_t mark = *mark_of(start);
    if (mark != page_tag(start) && mark != SEVERAL_PAGES)
        return;
    for (uintptr_t granule = start - start % SHADOW_GRANULE; granule < end; granule += SHADOW_GRANULE)
        if (end_of_block_in(granule) > start)
            drop(shadow_entry(granule));
    if (end - start == PAGE && mark != SEVERAL_PAGES)
        atomic_compare_exchange_strong(mark_of(start), &mark, 0);
}

static void sweep(uint64_t first_tag, uint64_t last_tag)
{
    for (size_t i = 0; i < COUNT_OF(shadow); i++) {
        uint64_t entry = atomic_load_explicit(&shadow[i], memory_order_relaxed);
        if (entry && entry >> SHADOW_TAG_SHIFT >= first_tag && entry >> SHADOW_TAG_SHIFT <= last_tag)
            drop(&shadow[i]);
    }
}

void shadow_forget(uintptr_t address, size_t size)
{
    forget_block_covering(address);
    uintptr_t end = address + size;
    if (size >= SWEEP_SIZE) {
        sweep(shadow_tag(address) & ~UINT64_C(1), shadow_tag(end) | 1);
        return;
    }
    for (uintptr_t page_end; address < end; address = page_end) {
        page_end = address - address % PAGE + PAGE;
        forget_within_page(address, MIN(page_end, end));
    }
}

void shadow_forget_all(void)
{
    sweep(0, UINT64_MAX);
}
