/* The memory areas of the process that is being looked into. */
#include "top/top.h"

void read_areas(struct stallmap_top *top, bool keep_map)
{
    struct focus *focus = &top->focus;
    if (keep_map)
        sheet_note(&top->sheet, "The map is not being read again; m resumes that.");
    if (focus->maps && (keep_map || focus->maps_interval == top->intervals))
        return;
    free(focus->maps);
    focus->maps = machine_read(top->options.machine, "/proc/%d/maps", focus->pid);
    focus->maps_interval = top->intervals;
    focus->areas.count = 0;
    for (char *rest = focus->maps, *line; (line = strsep(&rest, "\n"));) {
        struct area area = {.start = strtoull(line, &line, 16)};
        if (*line != '-')
            continue;
        area.end = strtoull(line + 1, &line, 16);
        /* The name follows the permissions, offset, device and inode. */
        for (int field = 0; field < 4; field++) {
            line += strspn(line, " ");
            line += strcspn(line, " ");
        }
        area.name = line + strspn(line, " ");
        top->sheet.out_of_memory |= area.end > area.start && !vec_push(&focus->areas, area);
    }
}

static int compare_with_area(const void *address, const void *candidate)
{
    const struct area *area = candidate;
    return *(const uint64_t *)address < area->start ? -1 : *(const uint64_t *)address >= area->end;
}

const struct area *area_at(const struct focus *focus, uint64_t address)
{
    const struct area *areas = focus->areas.items;
    return focus->areas.count ? bsearch(&address, areas, focus->areas.count, sizeof *areas, compare_with_area)
                              : NULL;
}

const struct area *focus_area(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    read_areas(top, view->keep_map);
    const struct area *area = area_at(&top->focus, view->address);
    if (!area)
        sheet_note(&top->sheet, "The area is no longer mapped.");
    return area;
}
