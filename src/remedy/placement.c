#include "remedy/placement.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { MOST_PLACED = 256, PAGES_ASKED = 64, NODE_REMEDIES = REMEDY_BIND | REMEDY_INTERLEAVE };

/* Some of the live blocks that were placed. `start` is 0 in a free record. */
static struct placed_block {
    _Atomic uintptr_t start;
    _Atomic size_t size;
    const struct plan_site *_Atomic site;
} placed[MOST_PLACED];
static _Atomic size_t placed_count;      /* no record beyond it was ever used */
static _Atomic uint64_t start_marks[64]; /* a bit for each hash of a start */

#define EACH_PLACED(block)                                                                                   \
    for (struct placed_block *block = placed; block < placed + placed_count; block++) /* NOLINT */

static size_t mark_of(uintptr_t start)
{
    return start * UINT64_C(0x9e3779b97f4a7c15) >> 52;
}

static void remember(const struct plan_site *site, uintptr_t start, size_t size)
{
    for (size_t i = 0; i < MOST_PLACED; i++) {
        if (placed[i].start || !atomic_compare_exchange_strong(&placed[i].start, &(uintptr_t){0}, start))
            continue;
        placed[i].site = site;
        placed[i].size = size;
        raise_to(&placed_count, i + 1);
        start_marks[mark_of(start) / 64] |= UINT64_C(1) << mark_of(start) % 64;
        return;
    }
}

static long choose_nodes(const struct plan_site *site, uintptr_t start, size_t size)
{
    unsigned long one_node[PLAN_NODES / 64] = {0};
    one_node[site->node / 64] = 1ul << site->node % 64;
    bool binds = site->remedies & REMEDY_BIND;
    return real.syscall(SYS_mbind, start, size, (long)(binds ? MPOL_BIND : MPOL_INTERLEAVE),
                        binds ? one_node : plan->interleaved_nodes, PLAN_NODES + 1L, (long)MPOL_MF_MOVE);
}

bool place_block(const struct plan_site *site, void *block, size_t size)
{
    bool huge = site->remedies & REMEDY_HUGE_PAGES && size >= plan->huge_page_size,
         by_node = site->remedies & NODE_REMEDIES && size > LARGEST_POOLED_BLOCK;
    if (!huge && !by_node)
        return false;
    KEEP_ERRNO;
    /* Rounding outwards leaves an allocator's mapping in one piece, as mremap needs it. */
    uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)block / page * page;
    size_t length = roundup((uintptr_t)block + size, page) - start;
    if ((huge && madvise((void *)start, length, MADV_HUGEPAGE) != 0) ||
        (by_node && choose_nodes(site, start, length) != 0)) {
        plan->outcome.refusal = errno;
        return false;
    }
    remember(site, (uintptr_t)block, size);
    return true;
}

bool has_planned_nodes(uintptr_t address)
{
    uintptr_t page = (uintptr_t)getpagesize();
    EACH_PLACED (block) {
        uintptr_t start = block->start;
        if (start && block->size && block->site->remedies & NODE_REMEDIES && address >= start / page * page &&
            address < start + block->size)
            return true;
    }
    return false;
}

struct huge_page_count {
    uintptr_t start, end; /* of the mapping being read */
    uint64_t bytes;
};

static void count_huge_pages(const char *line, void *pointer)
{
    static const char label[] = "AnonHugePages:";
    struct huge_page_count *count = pointer;
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16);
    if (*rest == '-') {
        count->start = start;
        count->end = strtoull(rest + 1, NULL, 16);
    }
    if (!starts_with(line, label))
        return;
    uint64_t overlap = 0;
    EACH_PLACED (block) {
        uintptr_t from = MAX(block->start, count->start), to = MIN(block->start + block->size, count->end);
        overlap += block->start && from < to ? to - from : 0;
    }
    count->bytes += MIN(overlap, strtoull(line + sizeof label - 1, NULL, 10) << 10);
}

/* Adds the nodes that hold some of its pages to the set, and estimates its bytes on the site's node. */
static uint64_t survey_nodes(const struct placed_block *block, unsigned long *in_use)
{
    uintptr_t pages[PAGES_ASKED];
    int nodes[PAGES_ASKED];
    /* Even steps could fall in with the interleaving. */
    for (size_t i = 0; i < PAGES_ASKED; i++)
        pages[i] =
            block->start + (size_t)((__uint128_t)(i * UINT64_C(0x9e3779b97f4a7c15)) * block->size >> 64);
    if (real.syscall(SYS_move_pages, 0L, (long)PAGES_ASKED, pages, NULL, nodes, 0L) != 0)
        return 0;
    uint64_t bound = 0;
    for (const int *node = nodes; node < nodes + PAGES_ASKED; node++) {
        if (*node >= 0 && *node < PLAN_NODES)
            in_use[*node / 64] |= 1ul << *node % 64;
        bound += *node == (int)block->site->node;
    }
    return bound * block->size / PAGES_ASKED;
}

void inspect_placement(void)
{
    if (!plan->inspects)
        return;
    KEEP_ERRNO;
    unsigned long in_use[PLAN_NODES / 64] = {0};
    uint64_t bound_bytes = 0, node_count = 0;
    uint32_t remedies = 0;
    EACH_PLACED (block) {
        if (!block->start || !block->size)
            continue;
        remedies |= block->site->remedies;
        if (block->site->remedies & NODE_REMEDIES)
            bound_bytes += survey_nodes(block, in_use);
    }
    for (size_t i = 0; i < COUNT_OF(in_use); i++)
        node_count += (uint64_t)__builtin_popcountl(in_use[i]);
    struct huge_page_count huge = {0};
    if (remedies & REMEDY_HUGE_PAGES)
        read_lines("/proc/self/smaps", count_huge_pages, &huge);
    raise_to(&plan->outcome.huge_bytes, huge.bytes);
    raise_to(&plan->outcome.bound_bytes, bound_bytes);
    raise_to(&plan->outcome.nodes_in_use, node_count);
    if (remedies)
        plan->outcome.inspected = true;
}

void note_release(void *block)
{
    size_t mark = mark_of((uintptr_t)block);
    if (LIKELY(!placed_count) || !block || !(start_marks[mark / 64] >> mark % 64 & 1))
        return;
    EACH_PLACED (record) {
        if (record->start != (uintptr_t)block)
            continue;
        /* Inspections are slow, so they get ever rarer; but a block that grows may get huge pages only late.
         */
        static _Atomic uint64_t releases, largest_inspected;
        uint64_t number = ++releases;
        if (powerof2(number) || record->size > largest_inspected + largest_inspected / 4) {
            raise_to(&largest_inspected, record->size);
            inspect_placement();
        }
        record->size = 0;
        record->start = 0;
    }
}
