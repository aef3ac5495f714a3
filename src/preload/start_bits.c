#include "preload/start_bits.h"

#include "preload/kernel.h"
#include "preload/module.h"
#include "preload/next.h"

_Atomic uint64_t *_Atomic block_starts[REGIONS];
unsigned granule_bits;

void choose_granule(void)
{
    /* glibc's smallest chunk has 32 bytes. Others hand out single words. */
    granule_bits = is_libc_code((uintptr_t)next.malloc) ? 5 : 3;
}

static OUT_OF_LINE _Atomic uint64_t *add_region(uintptr_t address)
{
    size_t size = (1 << REGION_BITS) / 8 + HUGE_PAGE;
    long mapping = SYSTEM_CALL(mmap, NULL, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (mapping < 0)
        return NULL;
    SYSTEM_CALL(madvise, mapping, size, MADV_NOHUGEPAGE);
    _Atomic uint64_t *none = NULL;
    if (!atomic_compare_exchange_strong(&block_starts[(address >> granule_bits >> REGION_BITS) % REGIONS],
                                        &none, (_Atomic uint64_t *)roundup((uintptr_t)mapping, HUGE_PAGE)))
        SYSTEM_CALL(munmap, mapping, size);
    return start_word(address);
}

bool set_start_bit(uintptr_t address)
{
    _Atomic uint64_t *word = start_word(address) ?: add_region(address);
    if (LIKELY(word))
        atomic_fetch_or_explicit(word, start_bit(address), memory_order_relaxed);
    return word;
}

void use_huge_page_for_bit(uintptr_t address)
{
    enum { COLLAPSE = 25 }; /* since Linux 6.1 */
    uintptr_t start = (uintptr_t)start_word(address) / HUGE_PAGE * HUGE_PAGE;
    SYSTEM_CALL(madvise, start, HUGE_PAGE, MADV_HUGEPAGE);
    SYSTEM_CALL(madvise, start, HUGE_PAGE, COLLAPSE);
}
