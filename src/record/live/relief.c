#include "record/live/relief.h"

#include "base/error.h"
#include "sample/event_queue.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>

enum { IDLE_MS = 20, BUSY_MS = 1, HELD_BYTES_MAX = 256 << 20 };
#define PATIENCE (20 * MILLISECOND)

struct relief {
    relief_drain *drain;
    void *context;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest */
    uint64_t since;       /* 0 unless the recorder is away */
    bool stopping;
    struct event_queue *held;
    struct stallmap_error failure;
};

static void *stand_by(void *context)
{
    struct relief *relief = context;
    struct event_sink sink = event_queue_input(relief->held);
    for (bool stopping = false, needed = false; !stopping;) {
        poll(NULL, 0, needed ? BUSY_MS : IDLE_MS);
        pthread_mutex_lock(&relief->lock);
        stopping = relief->stopping;
        needed = relief->since && monotonic_now() - relief->since > PATIENCE && !relief->failure.code &&
                 event_queue_bytes(relief->held) < HELD_BYTES_MAX;
        if (needed)
            relief->drain(relief->context, &sink, &relief->failure);
        pthread_mutex_unlock(&relief->lock);
    }
    return NULL;
}

struct relief *relief_new(relief_drain *drain, void *context)
{
    struct relief *relief = malloc(sizeof *relief);
    if (!relief)
        return NULL;
    *relief = (struct relief){drain, context, .lock = PTHREAD_MUTEX_INITIALIZER, .held = event_queue_new()};
    /* Signals are for the caller's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = relief->held && pthread_create(&relief->thread, NULL, stand_by, relief) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        return relief;
    event_queue_free(relief->held);
    free(relief);
    return NULL;
}

static void tell(struct relief *relief, uint64_t since, bool stopping)
{
    if (!relief)
        return;
    pthread_mutex_lock(&relief->lock);
    relief->since = since;
    relief->stopping = stopping;
    pthread_mutex_unlock(&relief->lock);
}

void relief_free(struct relief *relief)
{
    if (!relief)
        return;
    tell(relief, 0, true);
    pthread_join(relief->thread, NULL);
    event_queue_free(relief->held);
    free(relief);
}

void relief_begin(struct relief *relief)
{
    tell(relief, monotonic_now(), false);
}

void relief_end(struct relief *relief)
{
    tell(relief, 0, false);
}

int relief_hand_over(struct relief *relief, const struct event_sink *sink, struct stallmap_error *error)
{
    if (!relief)
        return 0;
    if (relief->failure.code)
        return fail(error, relief->failure.code, "%s", relief->failure.message);
    return event_queue_release(relief->held, UINT64_MAX, sink, error);
}
