/* The lines below a window that say where its figures come from, and what is missing. */
#include "top/top.h"

#include <errno.h>

/* "RMA: cannot open the event (ENOENT): why" is too long for the foot of a screen. */
static const char *cause_in(const char *message)
{
    const char *cause = strstr(message, "): ");
    return cause ? cause + strlen("): ") : message;
}

static bool busy_process_is_refused(const struct stallmap_top *top)
{
    TABLE_EACH (struct top_process, process, &top->processes)
        if (process->refused && !process->idle_intervals)
            return top->refusal.code && top->refusal.code != ESRCH;
    return false;
}

static void add_counting_notes(struct stallmap_top *top)
{
    struct grid *grid = &top->grid;
    if (top->lacking.code && top->counting)
        grid_note(grid, top->lacking.message);
    else if (top->lacking.code)
        grid_note(grid, grid_format(grid, "No RMA, LMA or CPI: %s.", cause_in(top->lacking.message)));
    for (size_t i = 0; i < TOP_EVENTS; i++)
        grid_note(grid, top->caveats[i]);
    if (reads_are_counted(top) && top->has_clusters)
        grid_note(grid, "Reads from another node of the same socket may be in neither RMA nor LMA.");
    if (top->counting == COUNTING_THREADS)
        grid_note(grid,
                  "Only your busiest processes are counted; all take CAP_PERFMON or perf_event_paranoid=0.");
    if (top->took_turns)
        grid_note(grid, "Events took turns on the counters, so their counts are estimates.");
}

void add_source_notes(struct stallmap_top *top)
{
    struct grid *grid = &top->grid;
    if (!machine_is_live(top->options.machine))
        grid_note(grid, "This is a saved machine, so nothing is measured.");
    else if (top->topology.nodes.count == 1)
        grid_note(grid, "There is one node, so no memory is remote.");
    else if (top->lacking.code == EACCES || top->lacking.code == EPERM)
        grid_note(grid, "CPU% and resident memory by node need no permission.");
    else if (!reads_are_counted(top))
        grid_note(grid, "REMOTE% comes from timer samples of the busiest processes.");
    add_counting_notes(top);
    const char *refusal = cause_in(top->refusal.message);
    if (busy_process_is_refused(top) && !(top->lacking.code && strstr(top->lacking.message, refusal)))
        grid_note(grid, grid_format(grid, "A busy process is not measured: %s.", refusal));
}

void add_sample_notes(struct stallmap_top *top)
{
    struct grid *grid = &top->grid;
    const struct watcher *watcher = focus_watcher(top);
    if (top->focus.refusal.code)
        grid_note(grid, top->focus.refusal.message);
    if (!watcher)
        return;
    enum stallmap_method method = watcher_method(watcher);
    if (top->pending && !top->focus.hits.count)
        grid_note(grid, "Sampling has begun.");
    else
        grid_note(grid,
                  grid_format(grid, "%zu samples by %s, %.0f with an address.%s", top->focus.hits.count,
                              stallmap_method_name(method), count_addressed(top, 0),
                              method == STALLMAP_METHOD_TIMER ? " Latency needs a hardware sampler." : ""));
    for (size_t i = 0; watcher_note(watcher, i); i++)
        grid_note(grid, watcher_note(watcher, i));
}
