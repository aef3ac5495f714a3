/* The list of nodes, and one node in detail. */
#include "top/top.h"

static char *read_meminfo(const struct stallmap_top *top, int node)
{
    char *text = machine_read(top->options.machine, "/sys/devices/system/node/node%d/meminfo", node);
    return text || top->topology.nodes.count > 1 ? text : machine_read(top->options.machine, "/proc/meminfo");
}

static double meminfo_bytes(const char *text, const char *key)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++)
        if ((at == text || at[-1] == ' ' || at[-1] == '\n') && at[strlen(key)] == ':')
            return (double)strtoull(at + strlen(key) + 1, NULL, 10) * 1024;
    return NAN;
}

static const char *cpus_text(struct grid *grid, const id_list *cpus)
{
    const char *text = "";
    for (size_t first = 0, last; first < cpus->count; first = last + 1) {
        for (last = first; last + 1 < cpus->count && cpus->items[last + 1] == cpus->items[last] + 1;)
            last++;
        text = grid_format(grid, first == last ? "%s%s%d" : "%s%s%d-%d", text, first ? "," : "",
                           cpus->items[first], cpus->items[last]);
    }
    return cpus->count ? text : "memory only";
}

/* A sum over only some processes is not the node's count. */
static bool nodes_are_counted(const struct stallmap_top *top)
{
    return top->counting == COUNTING_CPUS && top->intervals;
}

void fill_nodes(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    (void)view;
    struct grid *grid = &top->grid;
    grid->page.title = "Nodes";
    grid_column(grid, "NODE", COLUMN_ID);
    grid_sort_by_last(grid);
    grid_column(grid, "MEM.ALL", COLUMN_NUMBER);
    grid_column(grid, "MEM.FREE", COLUMN_NUMBER);
    add_activity_columns(top, SHOW_COUNTS | SHOW_RATIO);
    grid_column(grid, "CPU%", COLUMN_NUMBER);
    grid_column(grid, "REMOTE%", COLUMN_NUMBER);
    grid_column(grid, "CPUS", COLUMN_NAME);
    for (size_t i = 0; i < top->topology.nodes.count; i++) {
        const struct topology_node *node = &top->topology.nodes.items[i];
        AUTO_FREE char *meminfo = read_meminfo(top, node->id);
        grid_row(grid, (uint64_t)node->id);
        grid_number(grid, node->id, 0);
        grid_size(grid, meminfo_bytes(meminfo, "MemTotal"));
        grid_size(grid, meminfo_bytes(meminfo, "MemFree"));
        add_activity_cells(top, SHOW_COUNTS | SHOW_RATIO, &top->nodes[i].seen, nodes_are_counted(top));
        grid_number(grid, top->nodes[i].cpu_percent, 1);
        grid_number(grid, 100 * activity_remote_share(top, &top->nodes[i].seen, nodes_are_counted(top)), 1);
        grid_name(grid, cpus_text(grid, &node->cpus));
    }
    add_source_notes(top);
}

static void begin_fact(struct grid *grid, const char *label)
{
    grid_row(grid, grid->rows.count);
    grid_name(grid, label);
}

static void add_rate(struct grid *grid, const char *subject, const char *direction, double bytes,
                     const struct stallmap_traffic *traffic)
{
    if (isnan(bytes))
        return;
    begin_fact(grid, grid_format(grid, "%s %s, MB/s%s", subject, direction,
                                 traffic->estimated ? " (estimated)" : ""));
    grid_number(grid, bytes / 1e6 / traffic->seconds, 1);
}

static void add_traffic(struct stallmap_top *top, const struct topology_node *node)
{
    struct grid *grid = &top->grid;
    if (top->bandwidth_refusal.code)
        grid_note(grid,
                  grid_format(grid, "No link or controller traffic: %s", top->bandwidth_refusal.message));
    if (!top->bandwidth || !node->cpus.count)
        return;
    int socket = topology_cpu(&top->topology, node->cpus.items[0])->socket;
    struct stallmap_traffic traffic = {.struct_size = sizeof traffic};
    for (size_t i = 0; stallmap_bandwidth_get(top->bandwidth, i, &traffic); i++) {
        if (traffic.socket != socket || traffic.kind == STALLMAP_TRAFFIC_CHANNEL)
            continue;
        bool link = traffic.kind == STALLMAP_TRAFFIC_LINK;
        const char *subject = !link               ? "Memory controllers"
                              : traffic.index < 0 ? "Links"
                                                  : grid_format(grid, "Link %d", traffic.index);
        add_rate(grid, subject, link ? "received" : "read", traffic.in_bytes, &traffic);
        add_rate(grid, subject, link ? "sent" : "written", traffic.out_bytes, &traffic);
        if (isnan(traffic.in_bytes) && isnan(traffic.out_bytes))
            add_rate(grid, subject, "in all", traffic.bytes, &traffic);
    }
    grid_note(grid, grid_format(grid, "Traffic is that of all of socket %d.", socket));
}

void fill_node(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    static const char *const memory[][2] = {{"Memory total", "MemTotal"}, {"Memory free", "MemFree"},
                                            {"Memory active", "Active"},  {"Memory inactive", "Inactive"},
                                            {"Dirty", "Dirty"},           {"Writeback", "Writeback"},
                                            {"Mapped", "Mapped"}};
    struct grid *grid = &top->grid;
    size_t index = node_index(top, view->node);
    grid->page.title = grid_format(grid, "Node %d", view->node);
    grid_column(grid, "WHAT", COLUMN_NAME);
    grid_column(grid, "VALUE", COLUMN_NAME);
    if (index == SIZE_MAX)
        return;
    const struct top_node *node = &top->nodes[index];
    AUTO_FREE char *meminfo = read_meminfo(top, view->node);
    AUTO_FREE char *distances =
        machine_read(top->options.machine, "/sys/devices/system/node/node%d/distance", view->node);
    begin_fact(grid, "CPUs");
    grid_name(grid, cpus_text(grid, &top->topology.nodes.items[index].cpus));
    begin_fact(grid, "CPU%");
    grid_number(grid, node->cpu_percent, 1);
    begin_fact(grid, "RMA(K)");
    grid_number(grid, activity_event(top, &node->seen, nodes_are_counted(top), STALLMAP_TOP_REMOTE) / 1000,
                1);
    begin_fact(grid, "LMA(K)");
    grid_number(grid, activity_event(top, &node->seen, nodes_are_counted(top), STALLMAP_TOP_LOCAL) / 1000, 1);
    for (size_t i = 0; i < COUNT_OF(memory); i++) {
        begin_fact(grid, memory[i][0]);
        grid_size(grid, meminfo_bytes(meminfo, memory[i][1]));
    }
    begin_fact(grid, "Distances");
    grid_name(grid, distances);
    add_traffic(top, &top->topology.nodes.items[index]);
}
