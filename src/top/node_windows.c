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

static const char *cpus_text(struct sheet *sheet, const id_list *cpus)
{
    const char *text = "";
    for (size_t first = 0, last; first < cpus->count; first = last + 1) {
        for (last = first; last + 1 < cpus->count && cpus->items[last + 1] == cpus->items[last] + 1;)
            last++;
        text = sheet_string(sheet, first == last ? "%s%s%d" : "%s%s%d-%d", text, first ? "," : "",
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
    struct sheet *sheet = &top->sheet;
    top->page.title = "Nodes";
    sheet_column(sheet, "NODE", COLUMN_ID);
    sheet_sort_by_last(sheet);
    sheet_column(sheet, "MEM.ALL", COLUMN_NUMBER);
    sheet_column(sheet, "MEM.FREE", COLUMN_NUMBER);
    add_activity_columns(top, SHOW_COUNTS | SHOW_RATIO);
    sheet_column(sheet, "CPU%", COLUMN_NUMBER);
    sheet_column(sheet, "REMOTE%", COLUMN_NUMBER);
    sheet_column(sheet, "CPUS", COLUMN_NAME);
    for (size_t i = 0; i < top->topology.nodes.count; i++) {
        const struct topology_node *node = &top->topology.nodes.items[i];
        AUTO_FREE char *meminfo = read_meminfo(top, node->id);
        sheet_row(sheet, (uint64_t)node->id);
        sheet_decimal(sheet, node->id, 0);
        sheet_size(sheet, meminfo_bytes(meminfo, "MemTotal"));
        sheet_size(sheet, meminfo_bytes(meminfo, "MemFree"));
        add_activity_cells(top, SHOW_COUNTS | SHOW_RATIO, &top->nodes[i].seen, nodes_are_counted(top));
        sheet_decimal(sheet, top->nodes[i].cpu_percent, 1);
        sheet_decimal(sheet, 100 * activity_remote_share(top, &top->nodes[i].seen, nodes_are_counted(top)),
                      1);
        sheet_text(sheet, cpus_text(sheet, &node->cpus));
    }
    add_source_notes(top);
}

static void begin_fact(struct sheet *sheet, const char *label)
{
    sheet_row(sheet, sheet->kept_rows.count);
    sheet_text(sheet, label);
}

static void add_rate(struct sheet *sheet, const char *subject, const char *direction, double bytes,
                     const struct stallmap_traffic *traffic)
{
    if (isnan(bytes))
        return;
    begin_fact(sheet, sheet_string(sheet, "%s %s, MB/s%s", subject, direction,
                                   traffic->estimated ? " (estimated)" : ""));
    sheet_decimal(sheet, bytes / 1e6 / traffic->seconds, 1);
}

static void add_traffic(struct stallmap_top *top, const struct topology_node *node)
{
    struct sheet *sheet = &top->sheet;
    if (top->bandwidth_refusal.code)
        sheet_note(sheet, "No link or controller traffic: %s", top->bandwidth_refusal.message);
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
                                                  : sheet_string(sheet, "Link %d", traffic.index);
        add_rate(sheet, subject, link ? "received" : "read", traffic.in_bytes, &traffic);
        add_rate(sheet, subject, link ? "sent" : "written", traffic.out_bytes, &traffic);
        if (isnan(traffic.in_bytes) && isnan(traffic.out_bytes))
            add_rate(sheet, subject, "in all", traffic.bytes, &traffic);
    }
    sheet_note(sheet, "Traffic is that of all of socket %d.", socket);
}

void fill_node(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    static const char *const memory[][2] = {{"Memory total", "MemTotal"}, {"Memory free", "MemFree"},
                                            {"Memory active", "Active"},  {"Memory inactive", "Inactive"},
                                            {"Dirty", "Dirty"},           {"Writeback", "Writeback"},
                                            {"Mapped", "Mapped"}};
    struct sheet *sheet = &top->sheet;
    size_t index = node_index(top, view->node);
    top->page.title = sheet_string(sheet, "Node %d", view->node);
    sheet_column(sheet, "WHAT", COLUMN_NAME);
    sheet_column(sheet, "VALUE", COLUMN_NAME);
    if (index == SIZE_MAX)
        return;
    const struct top_node *node = &top->nodes[index];
    AUTO_FREE char *meminfo = read_meminfo(top, view->node);
    AUTO_FREE char *distances =
        machine_read(top->options.machine, "/sys/devices/system/node/node%d/distance", view->node);
    begin_fact(sheet, "CPUs");
    sheet_text(sheet, cpus_text(sheet, &top->topology.nodes.items[index].cpus));
    begin_fact(sheet, "CPU%");
    sheet_decimal(sheet, node->cpu_percent, 1);
    begin_fact(sheet, "RMA(K)");
    sheet_decimal(sheet, activity_event(top, &node->seen, nodes_are_counted(top), STALLMAP_TOP_REMOTE) / 1000,
                  1);
    begin_fact(sheet, "LMA(K)");
    sheet_decimal(sheet, activity_event(top, &node->seen, nodes_are_counted(top), STALLMAP_TOP_LOCAL) / 1000,
                  1);
    for (size_t i = 0; i < COUNT_OF(memory); i++) {
        begin_fact(sheet, memory[i][0]);
        sheet_size(sheet, meminfo_bytes(meminfo, memory[i][1]));
    }
    begin_fact(sheet, "Distances");
    sheet_text(sheet, distances);
    add_traffic(top, &top->topology.nodes.items[index]);
}
