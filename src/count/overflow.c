/* Each overflowing descriptor sends a real-time signal to its own thread, with the descriptor in si_fd. */
#include "base/error.h"
#include "count/counters.h"
#include "machine/gate.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stallmap/overflow.h>
#include <stdatomic.h>
#include <ucontext.h>

struct listener {
    stallmap_overflow_callback *callback;
    void *context;
    uint64_t progress; /* events since its last callback: an event may have parts of several weights */
};

/* Triggers are reused but never freed, so that a signal handler can walk them without a lock. */
struct trigger {
    struct trigger *next;
    _Atomic uint64_t key; /* its thread and descriptor; 0 while unused */
    struct overflows *overflows;
    const struct counter *counter;
    volatile bool spent; /* the kernel stopped it at its overflow */
};

struct overflows {
    struct stallmap_counters *counters;
    uint64_t *periods;          /* for each event */
    struct listener *listeners; /* likewise */
    VEC(struct trigger *) triggers;
    volatile bool paused, in_callback;
};

static _Atomic(struct trigger *) all_triggers;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int overflow_signal;

static uint64_t key_of(int fd)
{
    return (uint64_t)gettid() << 32 | (uint32_t)fd;
}

/* A hardware counter gets a budget of one overflow, so that the way into the handler cannot cause the next.
 * Others get none: some kernels never revive a breakpoint whose budget ran out. */
static int switch_trigger(struct trigger *trigger, bool on)
{
    int fd = trigger->counter->fd;
    if (!on || !trigger->spent)
        return gate_ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    trigger->spent = false;
    return gate_ioctl(fd, PERF_EVENT_IOC_REFRESH, 1);
}

int overflows_follow(struct overflows *overflows, struct stallmap_error *error)
{
    VEC_EACH (trigger, &overflows->triggers) {
        bool on = overflows->counters->running && !overflows->paused && !overflows->in_callback;
        int status = switch_trigger(*trigger, on);
        if (status < 0)
            return fail_errno(error, -status, "cannot %s an overflowing counter", on ? "start" : "stop");
    }
    return 0;
}

static uintptr_t program_counter(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#else
    return (uintptr_t)context->uc_mcontext.pc;
#endif
}

static void deliver(struct trigger *trigger, void *machine_context)
{
    struct overflows *overflows = trigger->overflows;
    const struct member *member = trigger->counter->member;
    struct listener *listener = &overflows->listeners[member->event];
    struct stallmap_overflow overflow = {.struct_size = sizeof overflow,
                                         .counters = overflows->counters,
                                         .index = member->event,
                                         .name = overflows->counters->events.list.items[member->event].name,
                                         .program_counter = program_counter(machine_context),
                                         .machine_context = machine_context};
    overflows->in_callback = true;
    overflows_follow(overflows, NULL);
    trigger->spent = part_needs_hardware(&member->part);
    uint64_t period = overflows->periods[member->event];
    listener->progress +=
        member->part.scale == 1
            ? period
            : (uint64_t)((double)member->part.attr.sample_period * member->part.scale + 0.5);
    for (; listener->progress >= period; listener->progress -= period)
        listener->callback(&overflow, listener->context);
    overflows->in_callback = false;
    overflows_follow(overflows, NULL);
}

static void on_signal(int number, siginfo_t *info, void *machine_context)
{
    if (number == SIGIO || (info->si_code != POLL_IN && info->si_code != POLL_HUP))
        return;
    int saved = errno;
    uint64_t key = key_of(info->si_fd);
    struct trigger *trigger = all_triggers;
    while (trigger && trigger->key != key)
        trigger = trigger->next;
    if (trigger)
        deliver(trigger, machine_context);
    errno = saved;
}

static bool handle_if_unused(int number)
{
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, theirs;
    return sigaction(number, NULL, &theirs) == 0 && theirs.sa_handler == SIG_DFL &&
           sigaction(number, &ours, NULL) == 0;
}

int stallmap_overflow_signal(void)
{
    pthread_mutex_lock(&lock);
    /* Programs take real-time signals from either end, so begin in the middle. */
    int count = SIGRTMAX - SIGRTMIN + 1;
    for (int i = 0; !overflow_signal && i < count; i++) {
        int number = SIGRTMIN + (count / 2 + i) % count;
        if (handle_if_unused(number)) {
            overflow_signal = number;
            handle_if_unused(SIGIO); /* what a full signal queue sends instead; fatal by default */
        }
    }
    int number = overflow_signal;
    pthread_mutex_unlock(&lock);
    return number ? number : -EBUSY;
}

static struct trigger *claim_trigger(struct overflows *overflows, const struct counter *counter)
{
    pthread_mutex_lock(&lock);
    struct trigger *trigger = all_triggers;
    while (trigger && trigger->key)
        trigger = trigger->next;
    if (!trigger && (trigger = calloc(1, sizeof *trigger))) {
        trigger->next = all_triggers;
        all_triggers = trigger;
    }
    if (trigger) {
        trigger->overflows = overflows;
        trigger->counter = counter;
        trigger->spent = part_needs_hardware(&counter->member->part);
        trigger->key = key_of(counter->fd);
    }
    pthread_mutex_unlock(&lock);
    return trigger;
}

static void release_triggers(struct overflows *overflows)
{
    /* A forked child may keep the descriptors open. They are its parent's to stop, and must be stopped. */
    if (overflows->counters->set.process == getpid())
        overflows_follow(overflows, NULL);
    VEC_EACH (trigger, &overflows->triggers)
        (*trigger)->key = 0;
    vec_free(&overflows->triggers);
}

static int arm(struct overflows *overflows, const struct counter *counter, int signal_number,
               struct stallmap_error *error)
{
    struct f_owner_ex owner = {F_OWNER_TID, gettid()};
    if (fcntl(counter->fd, F_SETOWN_EX, &owner) != 0 || fcntl(counter->fd, F_SETSIG, signal_number) != 0 ||
        fcntl(counter->fd, F_SETFL, O_ASYNC) != 0)
        return fail_errno(error, errno, "cannot direct overflow signals to this thread");
    if (!vec_reserve(&overflows->triggers, overflows->triggers.count + 1))
        return fail_memory(error);
    struct trigger *trigger = claim_trigger(overflows, counter);
    return trigger && vec_push(&overflows->triggers, trigger) ? 0 : fail_memory(error);
}

/* The kernel takes a period only when an event is opened. */
static int reopen(struct overflows *overflows, int signal_number, struct stallmap_error *error)
{
    struct counter_set *set = &overflows->counters->set;
    release_triggers(overflows);
    TRY(counters_reopen(overflows->counters, overflows->periods, error));
    for (size_t i = 0; i < set->events->count; i++) {
        overflows->listeners[i].progress = 0;
        if (overflows->periods[i])
            TRY(set_require(set, i, error));
    }
    VEC_EACH (counter, &set->counters)
        if (counter->member->part.attr.sample_period)
            TRY(arm(overflows, counter, signal_number, error));
    return 0;
}

void overflows_free(struct overflows *overflows)
{
    if (!overflows)
        return;
    release_triggers(overflows);
    free(overflows->periods);
    free(overflows->listeners);
    free(overflows);
}

static int create_overflows(struct stallmap_counters *counters, struct stallmap_error *error)
{
    struct overflows *overflows = calloc(1, sizeof *overflows);
    if (!overflows)
        return fail_memory(error);
    overflows->counters = counters;
    overflows->periods = calloc(counters->events.list.count, sizeof *overflows->periods);
    overflows->listeners = calloc(counters->events.list.count, sizeof *overflows->listeners);
    if (!overflows->periods || !overflows->listeners) {
        overflows_free(overflows);
        return fail_memory(error);
    }
    counters->overflows = overflows;
    return 0;
}

static int check_request(const struct stallmap_counters *counters, size_t index, uint64_t period,
                         stallmap_overflow_callback *callback, struct stallmap_error *error)
{
    const struct stallmap_counters_options *options = &counters->events.options;
    if (index >= counters->events.list.count)
        return fail(error, EINVAL, "there is no event %zu among %zu", index, counters->events.list.count);
    if (period > INT64_MAX || (period && !callback))
        return fail(error, EINVAL, "a period must be below 2^63, and needs a callback");
    if (options->inherit ||
        (options->thread ? options->thread != gettid() : counters->opener != this_thread()))
        return fail(error, EINVAL, "callbacks need counters that count the calling thread alone");
    if (counters->running)
        return fail(error, EBUSY, "stop the counters before setting a callback");
    return 0;
}

int stallmap_overflow_set(struct stallmap_counters *counters, size_t index, uint64_t period,
                          stallmap_overflow_callback *callback, void *context, struct stallmap_error *error)
{
    TRY(check_request(counters, index, period, callback, error));
    int signal_number = stallmap_overflow_signal();
    if (signal_number < 0)
        return fail(error, EBUSY, "every real-time signal has a handler already");
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, signal_number);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    if (!counters->overflows)
        TRY(create_overflows(counters, error));

    struct overflows *overflows = counters->overflows;
    uint64_t old_period = overflows->periods[index];
    overflows->periods[index] = period;
    int status = reopen(overflows, signal_number, error);
    if (status) {
        overflows->periods[index] = old_period;
        reopen(overflows, signal_number, NULL);
        return status;
    }
    overflows->listeners[index] = (struct listener){.callback = callback, .context = context};
    return 0;
}

static int set_paused(struct stallmap_counters *counters, bool paused, struct stallmap_error *error)
{
    if (!counters->overflows)
        return fail(error, EINVAL, "these counters have no callback");
    counters->overflows->paused = paused;
    return overflows_follow(counters->overflows, error);
}

int stallmap_overflow_pause(struct stallmap_counters *counters, struct stallmap_error *error)
{
    return set_paused(counters, true, error);
}

int stallmap_overflow_resume(struct stallmap_counters *counters, struct stallmap_error *error)
{
    return set_paused(counters, false, error);
}
