#include "record/run_entry.h"

enum { NODES_MAX = 1024, CPUS_MAX = 8192 }; /* the kernel's */

static const char *cpus_of_node(struct arena *arena, int node, const int *cpu_nodes, size_t cpu_count)
{
    const char *list = "";
    for (size_t cpu = 0; list && cpu < cpu_count; cpu++) {
        size_t first = cpu;
        if (cpu_nodes[cpu] != node)
            continue;
        while (cpu + 1 < cpu_count && cpu_nodes[cpu + 1] == node)
            cpu++;
        list =
            arena_format(arena, first == cpu ? "%s%s%zu" : "%s%s%zu-%zu", list, *list ? "," : "", first, cpu);
    }
    return list;
}

void run_entry_add(struct journal *journal, struct run_entry run, const struct run_machine *machine)
{
    bool present[NODES_MAX] = {0};
    const int *cpu_nodes = machine->cpu_nodes;
    const id_list *nodes = machine->nodes;
    size_t cpu_count = MIN(machine->cpu_count, CPUS_MAX);
    for (size_t i = 0; i < cpu_count + (nodes ? nodes->count : 0); i++) {
        int node = i < cpu_count ? cpu_nodes[i] : nodes->items[i - cpu_count];
        if (node >= 0 && node < NODES_MAX)
            present[node] = true;
    }
    struct arena lists = {0};
    struct node_entry entries[NODES_MAX];
    for (int node = 0; node < NODES_MAX; node++) {
        const char *cpus = present[node] ? cpus_of_node(&lists, node, cpu_nodes, cpu_count) : NULL;
        if (present[node] && journal_check(journal, cpus))
            entries[run.node_count++] = (struct node_entry){(uint32_t)node, cpus};
    }
    run.nodes = entries;
    run.line_size = machine->caches.line;
    memcpy(run.cache_sizes, machine->caches.level, sizeof run.cache_sizes);
    journal_add(journal, ENTRY_RUN, &run);
    arena_free(&lists);
}
