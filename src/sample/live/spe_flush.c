/* Keeps SPE's samples in step with other events. The kernel tells of them only when a chunk of the buffer is
 * full or its event stops, which in a stalled program can take seconds. So the event is stopped and started
 * again, and the reader learns up to when it has seen everything. */
#include "base/error.h"
#include "sample/live/drain.h"

#define LEAST_INTERVAL (5 * MILLISECOND)
/* A flush interrupts each thread once for each busy CPU, so with many of both it is made less often. */
enum { INTERVAL_OVER_COST = 30 };

static bool may_hold_samples(const struct session *session, const struct channel *channel)
{
    return channel->aux && channel->aux->occupied && session->running;
}

int session_flush(struct session *session, struct stallmap_error *error)
{
    if (!session->plan.aux_size)
        return 0;
    uint64_t now = monotonic_now(), cpu_before = thread_cpu_time(), oldest = session_complete_until(session);
    if (oldest > now || now - oldest < MAX(LEAST_INTERVAL, INTERVAL_OVER_COST * session->flush_cost))
        return 0;
    VEC_EACH (channel, &session->channels) {
        if (!may_hold_samples(session, channel))
            continue;
        TRY(session_flush_channel(session, channel, error));
        channel->aux->complete_until = now;
    }
    session->flush_cost = thread_cpu_time() - cpu_before;
    return 0;
}

uint64_t session_complete_until(const struct session *session)
{
    uint64_t until = UINT64_MAX;
    VEC_EACH (channel, &session->channels)
        if (may_hold_samples(session, channel))
            until = MIN(until, channel->aux->complete_until);
    return until;
}
