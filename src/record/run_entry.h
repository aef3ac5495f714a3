#ifndef RECORD_RUN_ENTRY_H
#define RECORD_RUN_ENTRY_H

#include "format/journal.h"
#include "machine/topology.h"

/* Completes `run` with the machine's caches and nodes, given as for pipeline_begin, and adds it. */
void run_entry_add(struct journal *journal, struct run_entry run, struct cache_sizes caches,
                   const int *cpu_nodes, size_t cpu_count, const id_list *nodes);

#endif
