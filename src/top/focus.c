/* Starts and stops what only one window needs. */
#include "base/error.h"
#include "machine/tasks.h"
#include "sample/perf_record.h"
#include "top/top.h"

enum { CHAIN_PERIOD_FACTOR = 10 };

static void stop_chains(struct focus *focus)
{
    event_sampler_close(focus->chain_sampler);
    focus->chain_sampler = NULL;
    focus->chain_refusal.code = 0;
    vec_free(&focus->event_samples);
    vec_free(&focus->new_event_samples);
}

void focus_free(struct focus *focus)
{
    stop_chains(focus);
    resctrl_close(&focus->resctrl);
    table_free(&focus->threads);
    vec_free(&focus->samples);
    vec_free(&focus->new_samples);
    vec_free(&focus->areas);
    free(focus->maps);
    *focus = (struct focus){.threads = TABLE_OF(struct top_task, id)};
}

static int choose_process(struct stallmap_top *top, pid_t pid, struct stallmap_error *error)
{
    struct top_process *before = find_process(top, top->focus.pid), *process = find_process(top, pid);
    if (before) {
        data_sampler_close(before->data_sampler);
        before->data_sampler = NULL;
    }
    focus_free(&top->focus);
    top->focus.pid = pid;
    if (!process)
        return 0;
    if (machine_is_live(top->options.machine))
        sample_data(top, process, &top->focus.refusal);
    else
        (void)fail(&top->focus.refusal, EROFS, "a saved machine cannot be sampled");
    top->pending = true;
    top->focus.threads_scanned_at = monotonic_now();
    return scan_threads(top, NAN, error);
}

static void take_chain_record(void *context, const struct event_sample *record)
{
    struct stallmap_top *top = context;
    struct data_sampler *sampler = focus_sampler(top);
    struct perf_record parsed;
    if (!sampler || !measure_parse_sample(top, record, &parsed))
        return;
    const struct event *event = &parsed.event;
    struct data_sample sample = {.tid = (pid_t)event->tid, .from = -1, .home = -1};
    sample.chain = data_sampler_unwind(sampler, event->sample.taken.ip, event->sample.state);
    focus_keep(top, &top->focus.new_event_samples, &sample);
}

void focus_drain(struct stallmap_top *top)
{
    event_sampler_drain(top->focus.chain_sampler, take_chain_record, top);
}

static void list_view_threads(struct stallmap_top *top, const struct stallmap_top_view *view,
                              id_list *threads)
{
    top->out_of_memory |= view->tid ? !vec_push(threads, view->tid)
                                    : list_threads(top->options.machine, view->pid, threads) == -ENOMEM;
}

static void follow_chains(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct focus *focus = &top->focus;
    bool wanted = view->window == STALLMAP_TOP_CHAINS && top->has_event[view->event] && focus_sampler(top);
    if (!wanted || focus->chain_event != view->event)
        stop_chains(focus);
    focus->chain_event = view->event;
    if (!wanted || focus->chain_refusal.code)
        return;
    AUTO_VEC id_list threads = {0};
    list_view_threads(top, view, &threads);
    if (!focus->chain_sampler || !event_sampler_covers(focus->chain_sampler, &threads)) {
        struct event_sampler_request request = event_sampler_request_for(top);
        /* A stack costs far more than a count, and reads can be very frequent. */
        for (size_t i = 0; i < TOP_EVENTS; i++)
            request.periods[i] *= i != view->event ? 0 : i <= STALLMAP_TOP_LOCAL ? CHAIN_PERIOD_FACTOR : 1;
        request.threads = &threads;
        request.registers = perf_user_registers(ARCHITECTURE_HOST);
        request.stack_size = CHAIN_STACK_BYTES;
        top->pending |= !focus->chain_sampler;
        event_sampler_close(focus->chain_sampler);
        event_sampler_open(&request, &focus->chain_sampler, &focus->chain_refusal);
    }
}

static void follow_resctrl(struct stallmap_top *top, const struct stallmap_top_view *view)
{
    struct focus *focus = &top->focus;
    bool wanted = view->window == STALLMAP_TOP_OCCUPANCY || view->window == STALLMAP_TOP_BANDWIDTH;
    pid_t subject = !wanted ? 0 : view->tid ? view->tid : -view->pid;
    if (subject == focus->monitored)
        return;
    resctrl_close(&focus->resctrl);
    focus->monitored = subject;
    focus->resctrl_refusal.code = 0;
    if (!subject)
        return;
    AUTO_VEC id_list threads = {0};
    list_view_threads(top, view, &threads);
    top->pending |=
        resctrl_open(&focus->resctrl, top->options.machine, &threads, &focus->resctrl_refusal) == 0;
}

static void stop_traffic(struct stallmap_top *top)
{
    stallmap_bandwidth_close(top->bandwidth);
    top->bandwidth = NULL;
}

static int start_traffic(struct stallmap_top *top, struct stallmap_error *error)
{
    if (!machine_is_live(top->options.machine))
        return fail(error, EROFS, "a saved machine cannot be measured");
    TRY(stallmap_bandwidth_open(top->options.machine, &top->bandwidth, error));
    TRY(stallmap_bandwidth_start(top->bandwidth, error));
    top->pending = true;
    return 0;
}

static void follow_traffic(struct stallmap_top *top, bool wanted)
{
    bool tried = top->bandwidth || top->bandwidth_refusal.code;
    if (!wanted || (!tried && start_traffic(top, &top->bandwidth_refusal) < 0))
        stop_traffic(top);
}

int focus_follow_view(struct stallmap_top *top, const struct stallmap_top_view *view,
                      struct stallmap_error *error)
{
    pid_t pid = view->window >= STALLMAP_TOP_TASK ? view->pid : top->options.pid;
    if (pid != top->focus.pid)
        TRY(choose_process(top, pid, error));
    follow_chains(top, view);
    follow_resctrl(top, view);
    follow_traffic(top, view->window == STALLMAP_TOP_NODE);
    return top->out_of_memory ? fail_memory(error) : 0;
}

static void show_gathered(data_sample_list *shown, data_sample_list *gathered)
{
    data_sample_list spare = *shown;
    *shown = *gathered;
    *gathered = spare;
    gathered->count = 0;
}

int focus_end_interval(struct stallmap_top *top, struct stallmap_error *error)
{
    struct focus *focus = &top->focus;
    /* Samples refer to their data sampler's names, and that ended with the process. */
    if (!focus_sampler(top))
        focus->new_samples.count = focus->new_event_samples.count = 0;
    show_gathered(&focus->samples, &focus->new_samples);
    show_gathered(&focus->event_samples, &focus->new_event_samples);
    if (*focus->resctrl.group)
        resctrl_read(&focus->resctrl, top->options.machine);
    if (top->bandwidth)
        TRY(stallmap_bandwidth_read(top->bandwidth, error));
    uint64_t before = focus->threads_scanned_at;
    focus->threads_scanned_at = monotonic_now();
    return focus->pid ? scan_threads(top, (double)(focus->threads_scanned_at - before) / 1e9, error) : 0;
}
