#include "record/drain_thread.h"

#include "base/error.h"
#include "sample/event_queue.h"

#include <pthread.h>
#include <signal.h>

enum { HELD_BYTES_MAX = 256 << 20 };
#define PATIENCE (10 * MILLISECOND)

struct drain_thread {
    drain_function *drain;
    void *context;
    pthread_t handle;
    pthread_cond_t stop;
    pthread_mutex_t lock; /* guards the rest */
    uint64_t since;       /* 0 unless the recorder is away */
    bool stopping;
    struct event_queue *held;
    struct stallmap_error failure;
};

static void *stand_by(void *context)
{
    struct drain_thread *thread = context;
    struct event_sink sink = event_queue_input(thread->held);
    pthread_mutex_lock(&thread->lock);
    while (!thread->stopping) {
        bool needed = thread->since && monotonic_now() - thread->since > PATIENCE && !thread->failure.code &&
                      event_queue_bytes(thread->held) < HELD_BYTES_MAX;
        if (needed)
            thread->drain(thread->context, &sink, &thread->failure);
        uint64_t until = monotonic_now() + (needed ? MILLISECOND : PATIENCE);
        pthread_cond_clockwait(&thread->stop, &thread->lock, CLOCK_MONOTONIC,
                               &(struct timespec){(time_t)(until / SECOND), (long)(until % SECOND)});
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

struct drain_thread *drain_thread_new(drain_function *drain, void *context)
{
    struct drain_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct drain_thread){drain, context, .stop = PTHREAD_COND_INITIALIZER,
                                    .lock = PTHREAD_MUTEX_INITIALIZER, .held = event_queue_new()};
    /* Signals are for the caller's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = thread->held && pthread_create(&thread->handle, NULL, stand_by, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        return thread;
    event_queue_free(thread->held);
    free(thread);
    return NULL;
}

static void tell(struct drain_thread *thread, uint64_t since, bool stopping)
{
    if (!thread)
        return;
    pthread_mutex_lock(&thread->lock);
    thread->since = since;
    thread->stopping = stopping;
    pthread_mutex_unlock(&thread->lock);
}

void drain_thread_free(struct drain_thread *thread)
{
    if (!thread)
        return;
    tell(thread, 0, true);
    pthread_cond_signal(&thread->stop);
    pthread_join(thread->handle, NULL);
    event_queue_free(thread->held);
    free(thread);
}

void drain_thread_begin(struct drain_thread *thread)
{
    tell(thread, monotonic_now(), false);
}

void drain_thread_end(struct drain_thread *thread)
{
    tell(thread, 0, false);
}

int drain_thread_hand_over(struct drain_thread *thread, const struct event_sink *sink,
                           struct stallmap_error *error)
{
    if (!thread)
        return 0;
    if (thread->failure.code)
        return fail(error, thread->failure.code, "%s", thread->failure.message);
    return event_queue_release(thread->held, UINT64_MAX, sink, error);
}
