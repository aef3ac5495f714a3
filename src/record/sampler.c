#include "base/error.h"
#include "base/sized.h"
#include "machine/gate.h"
#include "record/locator.h"
#include "sample/live/session.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>

enum { USUAL_BUFFER = 1 << 20, KNOWN_FLAGS = 2 * STALLMAP_SAMPLER_MEMORY_ONLY - 1 };

struct stallmap_sampler {
    struct session session;
    struct stallmap_sampler_status counts;
    int wakeups; /* an epoll descriptor */
    /* The timer's samples wait here until the maps that they need have been read from the other rings. */
    struct locator locator;
    uint64_t queued;
    /* During a read. */
    int (*visit)(const struct stallmap_sample *sample, void *context);
    void *context;
    struct cursor raw;
};

static int check_options(const struct stallmap_sampler_options *options, struct stallmap_error *error)
{
    if (options->scope > STALLMAP_SAMPLER_MACHINE || options->flags & ~(uint32_t)KNOWN_FLAGS)
        return fail(error, EINVAL, "the sampler's options have an unknown scope or flag");
    if (options->pid < 0 || (options->scope == STALLMAP_SAMPLER_COMMAND && !options->pid))
        return fail(error, EINVAL, "%d is not a process to sample", options->pid);
    if (options->signal < 0 || options->signal > SIGRTMAX)
        return fail(error, EINVAL, "there is no signal %d", options->signal);
    if (options->signal && options->scope != STALLMAP_SAMPLER_THREAD)
        return fail(error, EINVAL, "a signal for each sample needs the thread scope");
    if (options->cpu_count && !options->cpus)
        return fail(error, EINVAL, "the sampler's options count CPUs but list none");
    if (options->flags & STALLMAP_SAMPLER_FETCHES && options->method > STALLMAP_METHOD_IBS)
        return fail(error, EINVAL, "only IBS samples instruction fetches");
    return 0;
}

static int start_session(struct session *session, const struct stallmap_sampler_options *options,
                         struct stallmap_error *error)
{
    static const enum source_scope scopes[] = {SCOPE_THREAD, SCOPE_PROCESS, SCOPE_COMMAND, SCOPE_MACHINE};
    pid_t caller = options->scope == STALLMAP_SAMPLER_THREAD ? gettid() : getpid();
    struct source_request request = {
        .machine = options->machine,
        .method = options->flags & STALLMAP_SAMPLER_FETCHES ? STALLMAP_METHOD_IBS : options->method,
        .scope = scopes[options->scope],
        .pid = options->pid ? options->pid : caller,
        .dry_run = options->dry_run,
        .least_latency = options->least_latency,
    };
    struct tuning tuning = {
        .samples_only = true,
        .flags = options->flags,
        .period = options->period,
        .cpus = options->cpus,
        .cpu_count = options->cpu_count,
        .buffer_size = options->buffer_size ? options->buffer_size : USUAL_BUFFER,
        .wakeup = MAX(options->wakeup, 1),
        .signal = options->signal,
    };
    return session_start(session, &request, &tuning, error);
}

/* Edge-triggered, since the descriptor of a thread that has ended stays ready for good. */
static int watch_rings(struct stallmap_sampler *sampler, struct stallmap_error *error)
{
    sampler->wakeups = above_standard_streams(epoll_create1(EPOLL_CLOEXEC));
    int cause = sampler->wakeups < 0 ? -sampler->wakeups : 0;
    VEC_EACH (channel, &sampler->session.channels)
        if (!cause && channel->fd >= 0 &&
            epoll_ctl(sampler->wakeups, EPOLL_CTL_ADD, channel->fd,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
            cause = errno;
    return cause ? fail_errno(error, cause, "cannot watch the sample buffers") : 0;
}

static int count_and_visit(struct stallmap_sampler *sampler, const struct stallmap_sample *sample)
{
    bool memory = sample->flags & STALLMAP_SAMPLE_ADDRESS;
    sampler->counts.samples++;
    sampler->counts.memory += memory;
    sampler->counts.stores += memory && sample->flags & STALLMAP_SAMPLE_WRITE;
    if (!sampler->visit || (!memory && sampler->session.plan.tuning.flags & STALLMAP_SAMPLER_MEMORY_ONLY))
        return 0;
    int result = sampler->visit(sample, sampler->context);
    return MIN(result, 0);
}

static int visit_located(const struct stallmap_sample *sample, void *context)
{
    struct stallmap_sampler *sampler = context;
    sampler->queued--;
    return count_and_visit(sampler, sample);
}

int stallmap_sampler_open(const struct stallmap_sampler_options *options, struct stallmap_sampler **sampler,
                          struct stallmap_error *error)
{
    struct stallmap_sampler_options ours;
    TRY(sized_read(&ours, sizeof ours, options, error));
    TRY(check_options(&ours, error));
    struct stallmap_sampler *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(error);
    made->wakeups = -1;
    int status = start_session(&made->session, &ours, error);
    if (status == 0)
        status = watch_rings(made, error);
    if (status == 0 && made->session.plan.method == STALLMAP_METHOD_TIMER) {
        made->locator = (struct locator){.visit = visit_located, .context = made};
        status = locator_start(&made->locator, ours.scope != STALLMAP_SAMPLER_COMMAND, error);
    }
    if (status < 0)
        stallmap_sampler_close(made);
    else
        *sampler = made;
    return status;
}

void stallmap_sampler_close(struct stallmap_sampler *sampler)
{
    if (!sampler)
        return;
    close_pointed_to(&sampler->wakeups);
    session_close(&sampler->session);
    pipeline_free(sampler->locator.pipeline);
    free(sampler);
}

int stallmap_sampler_start(struct stallmap_sampler *sampler, struct stallmap_error *error)
{
    return session_enable(&sampler->session, true, error);
}

int stallmap_sampler_stop(struct stallmap_sampler *sampler, struct stallmap_error *error)
{
    return session_enable(&sampler->session, false, error);
}

int stallmap_sampler_set_period(struct stallmap_sampler *sampler, uint64_t period,
                                struct stallmap_error *error)
{
    if (!period)
        return fail(error, EINVAL, "a period must be above 0");
    struct session *session = &sampler->session;
    TABLE_EACH (struct open_event, event, &session->events) {
        struct planned_event *planned = &session->plan.events.items[event->planned];
        uint64_t rounded = plan_round_period(planned, period);
        if (!takes_samples(planned))
            continue;
        int status = gate_ioctl(event->fd, PERF_EVENT_IOC_PERIOD, (unsigned long)&rounded);
        if (status < 0)
            return fail_errno(error, -status, "cannot change the period of %s", planned->name);
        planned->attr.sample_period = rounded;
    }
    return 0;
}

static bool has_ended(const struct session *session)
{
    TABLE_EACH (const struct open_event, event, &session->events) {
        struct pollfd query = {.fd = event->fd};
        if (event->planned == 0 && (poll(&query, 1, 0) <= 0 || !(query.revents & POLLHUP)))
            return false;
    }
    return true;
}

/* A threshold beyond what a buffer holds is met when the kernel's own is: at half full. */
static bool has_enough(struct stallmap_sampler *sampler)
{
    uint32_t wanted = sampler->session.plan.tuning.wakeup;
    VEC_EACH (channel, &sampler->session.channels)
        if (channel->ring.control &&
            (channel_is_half_full(channel) || channel_count_pending(channel) >= wanted))
            return true;
    return sampler->queued >= wanted;
}

static int take_wakeups(const struct stallmap_sampler *sampler, int timeout_ms)
{
    struct epoll_event ready[64];
    int count = epoll_wait(sampler->wakeups, ready, COUNT_OF(ready), timeout_ms);
    for (int more = count; more == COUNT_OF(ready);)
        more = epoll_wait(sampler->wakeups, ready, COUNT_OF(ready), 0);
    return count;
}

bool stallmap_sampler_wait(struct stallmap_sampler *sampler, int timeout_ms)
{
    uint64_t began = monotonic_now();
    for (;;) {
        /* In this order, since polling an event uses up its wake-up. */
        bool ended = has_ended(&sampler->session);
        if (has_enough(sampler))
            return true;
        int64_t left = timeout_ms - (int64_t)((monotonic_now() - began) / MILLISECOND);
        if (ended || (timeout_ms >= 0 && left <= 0) ||
            take_wakeups(sampler, timeout_ms < 0 ? -1 : (int)left) < 0)
            return false;
    }
}

int stallmap_sampler_fd(const struct stallmap_sampler *sampler)
{
    return sampler->wakeups;
}

static int take_record(void *context, const struct perf_record *record, struct stallmap_error *error)
{
    struct stallmap_sampler *sampler = context;
    const struct event *event = &record->event;
    if (event->kind == EVENT_LOST) {
        *(event->lost.what == LOSS_THROTTLED ? &sampler->counts.throttles : &sampler->counts.lost) +=
            event->lost.what == LOSS_RECORDS ? 0 : event->lost.count;
        return 0;
    }
    if (sampler->locator.pipeline) {
        struct event_sink input = pipeline_input(sampler->locator.pipeline);
        TRY(event_deliver(&input, event, error));
        sampler->queued += event->kind == EVENT_SAMPLE;
        return 0;
    }
    sampler->raw = record->raw;
    return event->kind == EVENT_SAMPLE ? count_and_visit(sampler, &event->sample.taken) : 0;
}

/* Without a visitor, samples are discarded. */
static int read_samples(struct stallmap_sampler *sampler, struct stallmap_error *error)
{
    uint64_t began = monotonic_now();
    take_wakeups(sampler, 0);
    int status = session_drain(&sampler->session, &(struct record_sink){take_record, sampler}, error);
    sampler->raw = (struct cursor){0};
    if (status == 0 && sampler->locator.pipeline)
        status = pipeline_step(sampler->locator.pipeline, began, error);
    return MIN(status, 0);
}

int stallmap_sampler_read(struct stallmap_sampler *sampler,
                          int (*visit)(const struct stallmap_sample *sample, void *context), void *context,
                          struct stallmap_error *error)
{
    sampler->visit = visit;
    sampler->context = context;
    return read_samples(sampler, error);
}

const void *stallmap_sampler_raw(const struct stallmap_sampler *sampler, size_t *size)
{
    *size = sampler->raw.left;
    return sampler->raw.left ? sampler->raw.at : NULL;
}

int stallmap_sampler_reset(struct stallmap_sampler *sampler, struct stallmap_error *error)
{
    sampler->visit = NULL;
    int status = read_samples(sampler, error);
    sampler->counts = (struct stallmap_sampler_status){0};
    return status;
}

void stallmap_sampler_get_status(struct stallmap_sampler *sampler, struct stallmap_sampler_status *status)
{
    struct session *session = &sampler->session;
    struct stallmap_sampler_status ours = sampler->counts;
    ours.method = session->plan.method;
    ours.running = session->running;
    ours.pending = sampler->queued;
    VEC_EACH (event, &session->plan.events)
        if (!ours.period)
            ours.period = event->attr.sample_period;
    VEC_EACH (channel, &session->channels) {
        if (!channel->ring.control)
            continue;
        ours.pending += channel_count_pending(channel);
        ours.buffer_size =
            MAX(ours.buffer_size, channel->aux ? channel->ring.control->aux_size : channel->ring.data_size);
    }
    sized_write(status, &ours, sizeof ours);
}
