/* Finds processes, nodes and samples among those that are known. */
#include "top/top.h"

enum { MOST_SAMPLES = 1 << 20 };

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

struct data_sampler *focus_sampler(const struct stallmap_top *top)
{
    const struct top_process *process = find_process(top, top->focus.pid);
    return process && process->data_sampler && data_sampler_is_detailed(process->data_sampler)
               ? process->data_sampler
               : NULL;
}

void focus_keep(struct stallmap_top *top, data_sample_list *samples, const struct data_sample *sample)
{
    if (samples->count == MOST_SAMPLES)
        top->new_lost++;
    else
        top->out_of_memory |= !vec_push(samples, *sample);
}

double count_addressed(const struct stallmap_top *top, pid_t tid)
{
    double count = 0;
    VEC_EACH (sample, &top->focus.samples)
        count += sample->has_address && is_of_thread(sample, tid);
    return count;
}
