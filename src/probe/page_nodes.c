#include "probe/page_nodes.h"

#include <sys/syscall.h>

enum { LATE_FOR_NOTE = 200, NODE_MASK = 0xffff, SMALLEST_PAGE = 4096 };

/* The node + 1; 0 for a page that is not there; or a negative errno value. */
static int ask_kernel(uint32_t pid, uint64_t address)
{
    int node = -1;
    if (syscall(SYS_move_pages, pid, 1UL, &(void *){(void *)address}, NULL, &node, 0) != 0)
        return -errno;
    return MAX(node + 1, 0);
}

static uint64_t hash_page(uint32_t pid, uint64_t address)
{
    return hash_mix(hash_mix(0, pid), address / SMALLEST_PAGE);
}

void page_nodes_ask(struct page_nodes *nodes, uint32_t pid, uint64_t address)
{
    int node = ask_kernel(pid, address);
    uint64_t hash = hash_page(pid, address);
    if (node > 0)
        nodes->answers[hash % COUNT_OF(nodes->answers)] = (hash & ~(uint64_t)NODE_MASK) | (uint64_t)node;
}

uint32_t page_nodes_find(struct page_nodes *nodes, struct journal *journal, uint32_t pid, uint64_t address)
{
    uint64_t hash = hash_page(pid, address), kept = nodes->answers[hash % COUNT_OF(nodes->answers)];
    int node = kept && (kept ^ hash) <= NODE_MASK ? (int)(kept & NODE_MASK) : ask_kernel(pid, address);
    if (node == -EPERM || node == -ENOSYS)
        journal_note(journal, "The nodes of some pages are unknown: move_pages gave \"%s\".",
                     strerror(-node));
    else if (node < 0 && ++nodes->asked_late == LATE_FOR_NOTE)
        journal_note(journal,
                     "Some samples have no node: their process ended before the recorder could ask.");
    return (uint32_t)MAX(node, 0);
}
