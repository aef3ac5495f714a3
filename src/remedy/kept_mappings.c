#include "remedy/kept_mappings.h"

#include <sys/mman.h>

enum { MOST_KEPT_MAPPINGS = 1024, PAGES_AT_ONCE = 512 };
/* In the low bits of a record's start. */
enum { UNMAPPED = 1, BEING_FILLED = 2 };

static struct kept_mapping {
    _Atomic uintptr_t start; /* 0 in a free record */
    _Atomic size_t size;
    const struct plan_site *_Atomic site;
} mappings[MOST_KEPT_MAPPINGS];
static _Atomic size_t mapping_count; /* no record beyond it was ever used */

static size_t whole_pages(size_t size)
{
    return roundup(size, (size_t)getpagesize());
}

static bool replace_start(struct kept_mapping *record, uintptr_t expected, uintptr_t start)
{
    return record->start == expected && atomic_compare_exchange_strong(&record->start, &expected, start);
}

/* Pages that are not in memory are dropped instead, so a sparse mapping stays sparse. */
static bool clear_pages(char *start, size_t size)
{
    size_t page = (size_t)getpagesize();
    for (size_t count; (count = MIN(size / page, PAGES_AT_ONCE));
         start += count * page, size -= count * page) {
        unsigned char resident[PAGES_AT_ONCE];
        if (mincore(start, count * page, resident) != 0)
            return false;
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && (resident[end] & 1) == (resident[first] & 1))
                end++;
            if (resident[first] & 1)
                memset(start + first * page, 0, (end - first) * page);
            else if (madvise(start + first * page, (end - first) * page, MADV_DONTNEED) != 0)
                return false;
        }
    }
    return true;
}

/* One of another size is given back: a site never has more than it has needed at once. */
void *reuse_mapping(const struct plan_site *site, size_t size)
{
    KEEP_ERRNO;
    for (int any_size = 0; any_size < 2; any_size++) {
        for (struct kept_mapping *record = mappings; record < mappings + mapping_count; record++) {
            uintptr_t start = record->start & ~(uintptr_t)UNMAPPED;
            if (record->site != site || (!any_size && record->size != whole_pages(size)) ||
                !replace_start(record, start | UNMAPPED, start))
                continue;
            size_t held = record->size;
            if (held == whole_pages(size) && mprotect((void *)start, held, PROT_READ | PROT_WRITE) == 0 &&
                clear_pages((char *)start, held)) {
                TALLY(changed);
                TALLY(reused);
                return (void *)start;
            }
            record->start = 0;
            real.munmap((void *)start, held);
            return NULL;
        }
    }
    return NULL;
}

bool keep_mapping(const struct plan_site *site, void *mapping, size_t size)
{
    for (size_t i = 0; i < MOST_KEPT_MAPPINGS; i++) {
        if (!replace_start(&mappings[i], 0, BEING_FILLED))
            continue;
        mappings[i].size = whole_pages(size);
        mappings[i].site = site;
        mappings[i].start = (uintptr_t)mapping;
        raise_to(&mapping_count, i + 1);
        return true;
    }
    return false;
}

bool retain_mapping(void *mapping, size_t size)
{
    uintptr_t start = (uintptr_t)mapping;
    for (struct kept_mapping *record = mappings; record < mappings + mapping_count; record++)
        if (start && start % SMALLEST_PAGE == 0 && record->start == start &&
            record->size == whole_pages(size))
            return replace_start(record, start, start | UNMAPPED);
    return false;
}

void forget_mappings(const void *start, size_t size)
{
    for (struct kept_mapping *record = mappings; record < mappings + mapping_count; record++) {
        uintptr_t word = record->start, own = word & ~(SMALLEST_PAGE - 1);
        if (own && own < (uintptr_t)start + size && (uintptr_t)start < own + record->size)
            replace_start(record, word, 0);
    }
}
