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
    struct sheet *sheet = &top->sheet;
    if (top->missing_events.code && top->counting)
        sheet_note(sheet, "%s", top->missing_events.message);
    else if (top->missing_events.code)
        sheet_note(sheet, "No RMA, LMA or CPI: %s.", cause_in(top->missing_events.message));
    for (size_t i = 0; i < TOP_EVENTS; i++)
        sheet_note(sheet, "%s", top->caveats[i]);
    if (reads_are_counted(top) && top->has_clusters)
        sheet_note(sheet, "Reads from another node of the same socket may be in neither RMA nor LMA.");
    if (top->counting == COUNTING_THREADS)
        sheet_note(sheet,
                   "Only your busiest processes are counted; all take CAP_PERFMON or perf_event_paranoid=0.");
    if (top->user_only)
        sheet_note(sheet, "Counts are of user mode only; the kernel's take perf_event_paranoid=1.");
    if (top->multiplexed)
        sheet_note(sheet, "Events took turns on the counters, so their counts are estimates.");
}

void add_source_notes(struct stallmap_top *top)
{
    struct sheet *sheet = &top->sheet;
    if (!machine_is_live(top->options.machine))
        sheet_note(sheet, "This is a saved machine, so nothing is measured.");
    else if (top->topology.nodes.count == 1)
        sheet_note(sheet, "There is one node, so no memory is remote.");
    else if (top->missing_events.code == EACCES || top->missing_events.code == EPERM)
        sheet_note(sheet, "CPU%% and resident memory by node need no permission.");
    else if (!reads_are_counted(top))
        sheet_note(sheet, "REMOTE%% comes from timer samples of the busiest processes.");
    add_counting_notes(top);
    const char *refusal = cause_in(top->refusal.message);
    if (busy_process_is_refused(top) &&
        !(top->missing_events.code && strstr(top->missing_events.message, refusal)))
        sheet_note(sheet, "A busy process is not measured: %s.", refusal);
}

void add_sample_notes(struct stallmap_top *top)
{
    struct sheet *sheet = &top->sheet;
    const struct data_sampler *sampler = focus_sampler(top);
    if (top->focus.refusal.code)
        sheet_note(sheet, "%s", top->focus.refusal.message);
    if (!sampler)
        return;
    enum stallmap_method method = data_sampler_method(sampler);
    if (top->pending && !top->focus.samples.count)
        sheet_note(sheet, "Sampling has begun.");
    else
        sheet_note(sheet, "%zu samples by %s, %.0f with an address.%s", top->focus.samples.count,
                   stallmap_method_name(method), count_addressed(top, 0),
                   method == STALLMAP_METHOD_TIMER ? " Latency needs a hardware sampler." : "");
    for (size_t i = 0; data_sampler_note(sampler, i); i++)
        sheet_note(sheet, "%s", data_sampler_note(sampler, i));
}
