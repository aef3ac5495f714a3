/* Which nodes read from which, and which data is remote. */
#include "render/render.h"

enum { USUAL_OBJECTS = 10, CPUS_WIDTH = 18 };

static void put_matrix(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    const struct node_entry *nodes = profile->run.nodes, *end = nodes + profile->run.node_count;
    fprintf(
        page->out,
        "Share of samples by the node that ran (rows) and the node that held the page (columns)\n%5s  %-*s",
        "node", CPUS_WIDTH, "CPUs");
    for (const struct node_entry *to = nodes; to < end; to++)
        fprintf(page->out, " %6u", to->id);
    for (const struct node_entry *from = nodes; from < end; from++) {
        fprintf(page->out, "\n%5u  ", from->id);
        put_padded(page->out, *from->cpus ? from->cpus : "memory only",
                   *from->cpus ? CPUS_WIDTH : strlen("memory only"));
        for (const struct node_entry *to = nodes; *from->cpus && to < end; to++) {
            const struct node_route *route =
                table_find(&profile->routes, &(struct node_route_key){NULL, from->id, to->id});
            fprintf(page->out, " %6s", route ? percent_text(share_of(profile, route->samples)).text : ".");
        }
    }
    struct sample_sum placed = {0};
    TABLE_EACH (struct node_route, route, &profile->routes)
        if (!route->key.object)
            sum_add(&placed, route->samples);
    fprintf(page->out,
            "\nThe other %s had no address, or their page was gone when its node was asked for.\n\n",
            percent_text(share_of(profile, sum_minus(profile->samples, placed))).text);
}

bool draw_nodes(const struct page *page)
{
    const struct stallmap_profile *profile = page->profile;
    if (profile->run.node_count < 2) {
        fputs(profile->run.node_count ? "The machine has one node, so nothing can be remote.\n"
                                      : "Not measured: the file does not describe the machine's nodes.\n",
              page->out);
        return true;
    }
    if (profile->routes.count)
        put_matrix(page);
    else
        fputs("The nodes of pages were not recorded; any remote shares are as the hardware gave them.\n\n",
              page->out);
    struct sheet sheet = {
        .out = page->out, .row_limit = page->rows ?: USUAL_OBJECTS, .text_width = page->columns};
    list_nodes(profile, &sheet);
    put_advice_on(page, "remote");
    put_notes(page, SIZE_MAX);
    return true;
}
