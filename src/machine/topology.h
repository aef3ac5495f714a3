/* A machine's online CPUs, NUMA nodes and caches. Ids are the kernel's and may have gaps. */
#ifndef MACHINE_TOPOLOGY_H
#define MACHINE_TOPOLOGY_H

#include "machine/files.h"

struct topology_cpu {
    int id;
    int node, socket, die, core; /* -1 where the machine does not say */
};

struct topology_node {
    int id;
    uint64_t memory_bytes;
    bool memory_known;
    id_list cpus; /* online ones; empty for a memory-only node */
};

struct topology {
    VEC(struct topology_cpu) cpus;   /* by ascending id */
    VEC(struct topology_node) nodes; /* by ascending id; a kernel without NUMA gets one node, 0 */
};

int topology_read(const struct stallmap_machine *machine, struct topology *topology,
                  struct stallmap_error *error);
void topology_free(struct topology *topology);
/* NULL if that CPU is not online. */
const struct topology_cpu *topology_cpu(const struct topology *topology, int id);

/* Cheaper than the whole topology. */
int topology_online_cpus(const struct stallmap_machine *machine, id_list *cpus, struct stallmap_error *error);
int topology_socket(const struct stallmap_machine *machine, int cpu); /* -1 if unknown */

/* The data caches of the first online CPU. 0 means unknown. */
struct cache_sizes {
    uint64_t line, level[3];
};
struct cache_sizes topology_caches(const struct stallmap_machine *machine);

#endif
