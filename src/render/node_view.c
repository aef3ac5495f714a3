/* Which nodes read from which, and which data is remote. */
#include "render/render.h"

enum { USUAL_OBJECTS = 10, CPUS_WIDTH = 18 };

void list_nodes(const struct stallmap_profile *profile, struct sheet *sheet)
{
    static const struct column columns[] = {
        {"share", "share", 5},
        {"remote_share", "remote", 6},
        {.key = "object"},
        {NULL, "data", FLEXIBLE},
        {NULL, "first touched by", FLEXIBLE},
        {.key = "first_touch_tid"},
        {.key = "first_touch_function"},
        {.key = "first_touch_file"},
        {.key = "first_touch_line"},
        {.key = "variable"},
    };
    sheet_begin(sheet, columns);
    for (size_t i = 0; i < profile->sampled_objects && sheet_has_room(sheet); i++) {
        const struct object *object = profile->objects.items[i];
        const struct first_touch_key *touch = object->first_touch ? &object->first_touch->key : NULL;
        sheet_share(sheet, share_of(profile, object->samples));
        sheet_share(sheet, remote_share(object));
        sheet_text(sheet, object->name);
        sheet_text(sheet, object->label);
        size_t room = (size_t)MAX(sheet->flexible_width - 9, 0);
        sheet_text(sheet,
                   touch
                       ? phrase("%u  %s", touch->thread->tid, location_text(touch->location, room).text).text
                       : NULL);
        sheet_count_if(sheet, touch, touch ? touch->thread->tid : 0);
        sheet_frame(sheet, touch ? touch->location->own : NULL);
        sheet_text(sheet, object->variable);
    }
}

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
    struct sheet sheet = page_sheet(page, USUAL_OBJECTS);
    list_nodes(profile, &sheet);
    put_advice_on(page, 1u << ADVICE_REMOTE);
    return true;
}
