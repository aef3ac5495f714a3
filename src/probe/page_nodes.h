/* Asks the kernel for the NUMA node of a page, which it knows only while the page exists. */
#ifndef PROBE_PAGE_NODES_H
#define PROBE_PAGE_NODES_H

#include "format/journal.h"

/* A zeroed one is ready. */
struct page_nodes {
    uint64_t asked_late;
    _Atomic uint64_t answers[1 << 16]; /* a page's hash, with its node + 1 in place of the low bits */
};

/* Asks now, and keeps the answer for later. One other thread may do this. */
void page_nodes_ask(struct page_nodes *nodes, uint32_t pid, uint64_t address);
/* The node + 1, from a kept answer or by asking; 0 if unknown, which gets a note. */
uint32_t page_nodes_find(struct page_nodes *nodes, struct journal *journal, uint32_t pid, uint64_t address);

#endif
