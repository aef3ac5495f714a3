#ifndef RECORD_RUN_ENTRY_H
#define RECORD_RUN_ENTRY_H

#include "format/journal.h"
#include "machine/topology.h"

struct run_machine {
    struct cache_sizes caches;
    const int *cpu_nodes; /* each CPU's node, or -1 */
    size_t cpu_count;
    const id_list *nodes; /* may add ones without CPUs, or be NULL */
};

/* Completes `run` with the machine's caches and nodes, and adds it. */
void run_entry_add(struct journal *journal, struct run_entry run, const struct run_machine *machine);

#endif
