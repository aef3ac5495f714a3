#include "machine/topology.h"

#include "base/error.h"
#include "base/strings.h"

#include <ctype.h>

#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

/* Old kernels have no list: each CPU that can go offline has a file that says whether it is. */
static int online_cpus_one_by_one(const struct stallmap_machine *machine, id_list *cpus)
{
    AUTO_VEC id_list present = {0};
    TRY(machine_list_ids(machine, &present, "cpu", CPUS));
    id_list_normalise(&present);
    VEC_EACH (cpu, &present)
        if (machine_read_number(machine, 1, CPUS "/cpu%d/online", *cpu) && !vec_push(cpus, *cpu))
            return -ENOMEM;
    return 0;
}

int topology_online_cpus(const struct stallmap_machine *machine, id_list *cpus, struct stallmap_error *error)
{
    int status = machine_read_ids(machine, cpus, CPUS "/online");
    if (status == -ENOENT)
        status = online_cpus_one_by_one(machine, cpus);
    if (!status && cpus->count)
        return 0;
    vec_free(cpus);
    return fail_errno(error, status ? -status : ENODATA, "cannot read the online CPUs from " CPUS);
}

static int compare_cpus(const void *a, const void *b)
{
    return COMPARE(((const struct topology_cpu *)a)->id, ((const struct topology_cpu *)b)->id);
}

static struct topology_cpu *find_cpu(const struct topology *topology, int id)
{
    if (!topology->cpus.count)
        return NULL;
    return bsearch(&(struct topology_cpu){.id = id}, topology->cpus.items, topology->cpus.count,
                   sizeof *topology->cpus.items, compare_cpus);
}

const struct topology_cpu *topology_cpu(const struct topology *topology, int id)
{
    return find_cpu(topology, id);
}

static int place_of(const struct stallmap_machine *machine, int cpu, const char *file)
{
    return (int)machine_read_number(machine, -1, CPUS "/cpu%d/topology/%s", cpu, file);
}

int topology_socket(const struct stallmap_machine *machine, int cpu)
{
    return place_of(machine, cpu, "physical_package_id");
}

static int read_cpus(const struct stallmap_machine *machine, struct topology *topology,
                     struct stallmap_error *error)
{
    AUTO_VEC id_list online = {0};
    TRY(topology_online_cpus(machine, &online, error));
    VEC_EACH (id, &online) {
        struct topology_cpu cpu = {.id = *id,
                                   .node = -1,
                                   .socket = topology_socket(machine, *id),
                                   .die = place_of(machine, *id, "die_id"),
                                   .core = place_of(machine, *id, "core_id")};
        if (!vec_push(&topology->cpus, cpu))
            return fail_memory(error);
    }
    vec_sort(&topology->cpus, compare_cpus);
    return 0;
}

/* A mask such as "0000,55555555", whose last digit holds CPUs 0 to 3. */
static int parse_cpu_map(const char *text, id_list *cpus)
{
    int first = 0;
    for (size_t at = strlen(text); at-- > 0;) {
        if (text[at] == ',')
            continue;
        if (!isxdigit((unsigned char)text[at]))
            return -EINVAL;
        long digit = strtol((char[]){text[at], '\0'}, NULL, 16);
        for (int bit = 0; bit < 4; bit++)
            if ((digit >> bit & 1) && !vec_push(cpus, first + bit))
                return -ENOMEM;
        first += 4;
    }
    return 0;
}

static int read_node_cpus(const struct stallmap_machine *machine, int node, id_list *cpus)
{
    int status = machine_read_ids(machine, cpus, NODES "/node%d/cpulist", node);
    if (status != -ENOENT)
        return status;
    AUTO_FREE char *map = machine_read(machine, NODES "/node%d/cpumap", node);
    return map ? parse_cpu_map(map, cpus) : 0;
}

/* A node's own list also names its offline CPUs. */
static int add_node(struct topology *topology, int id, const char *meminfo, const id_list *listed)
{
    const char *total = text_after(meminfo, "MemTotal:");
    struct topology_node node = {.id = id, .memory_known = total};
    node.memory_bytes = total ? strtoull(total, NULL, 10) * 1024 : 0;
    if (!vec_push(&topology->nodes, node))
        return -ENOMEM;
    id_list *members = &topology->nodes.items[topology->nodes.count - 1].cpus;
    for (size_t i = 0; i < listed->count; i++) {
        struct topology_cpu *cpu = find_cpu(topology, listed->items[i]);
        if (cpu && !vec_push(members, cpu->id))
            return -ENOMEM;
        if (cpu && cpu->node < 0)
            cpu->node = id;
    }
    return 0;
}

static int add_only_node(const struct stallmap_machine *machine, struct topology *topology)
{
    AUTO_VEC id_list cpus = {0};
    AUTO_FREE char *meminfo = machine_read(machine, "/proc/meminfo");
    TRY(topology_online_cpus(machine, &cpus, NULL));
    return add_node(topology, 0, meminfo, &cpus);
}

static int read_nodes(const struct stallmap_machine *machine, struct topology *topology)
{
    AUTO_VEC id_list ids = {0};
    int status = machine_list_ids(machine, &ids, "node", NODES);
    if (status && status != -ENOENT)
        return status;
    id_list_normalise(&ids);
    VEC_EACH (id, &ids) {
        AUTO_VEC id_list cpus = {0};
        AUTO_FREE char *meminfo = machine_read(machine, NODES "/node%d/meminfo", *id);
        TRY(read_node_cpus(machine, *id, &cpus));
        TRY(add_node(topology, *id, meminfo, &cpus));
    }
    return ids.count ? 0 : add_only_node(machine, topology);
}

int topology_read(const struct stallmap_machine *machine, struct topology *topology,
                  struct stallmap_error *error)
{
    *topology = (struct topology){0};
    int status = read_cpus(machine, topology, error);
    if (!status && (status = read_nodes(machine, topology)))
        status = fail_errno(error, -status, "cannot read the NUMA nodes from " NODES);
    if (status)
        topology_free(topology);
    return status;
}

void topology_free(struct topology *topology)
{
    VEC_EACH (node, &topology->nodes)
        vec_free(&node->cpus);
    vec_free(&topology->nodes);
    vec_free(&topology->cpus);
}

struct cache_sizes topology_caches(const struct stallmap_machine *machine)
{
    struct cache_sizes sizes = {0};
    AUTO_VEC id_list online = {0};
    int cpu = topology_online_cpus(machine, &online, NULL) == 0 ? online.items[0] : 0;
    for (int index = 0;; index++) {
        char folder[80];
        snprintf(folder, sizeof folder, CPUS "/cpu%d/cache/index%d", cpu, index);
        AUTO_FREE char *type = machine_read(machine, "%s/type", folder);
        if (!type)
            return sizes;
        int64_t level = machine_read_number(machine, 0, "%s/level", folder);
        if (strcmp(type, "Instruction") == 0 || level < 1 || level > (int64_t)COUNT_OF(sizes.level))
            continue;
        sizes.level[level - 1] = (uint64_t)machine_read_number(machine, 0, "%s/size", folder) * 1024;
        if (!sizes.line)
            sizes.line = (uint64_t)machine_read_number(machine, 0, "%s/coherency_line_size", folder);
    }
}
