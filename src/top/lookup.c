/* Finds processes, nodes and samples among those that are known. */
#include "top/top.h"

enum { MOST_HITS = 1 << 20 };

struct top_process *find_process(const struct stallmap_top *top, pid_t pid)
{
    return table_find(&top->processes, &pid);
}

size_t node_index(const struct stallmap_top *top, int node)
{
    for (size_t i = 0; i < top->topology.nodes.count; i++)
        if (top->topology.nodes.items[i].id == node)
            return i;
    return SIZE_MAX;
}

struct watcher *focus_watcher(const struct stallmap_top *top)
{
    const struct top_process *process = find_process(top, top->focus.pid);
    return process && process->watcher && watcher_is_detailed(process->watcher) ? process->watcher : NULL;
}

void focus_keep(struct stallmap_top *top, hit_list *hits, const struct hit *hit)
{
    if (hits->count == MOST_HITS)
        top->new_lost++;
    else
        top->out_of_memory |= !vec_push(hits, *hit);
}

double count_addressed(const struct stallmap_top *top, pid_t tid)
{
    double count = 0;
    VEC_EACH (hit, &top->focus.hits)
        count += hit->has_address && is_of_thread(hit, tid);
    return count;
}
