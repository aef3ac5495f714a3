/* Hands on the samples that were asked for, and word of losses. */
#include "sample/live/drain.h"

int drain_loss(const struct drain *drain, enum loss what, uint64_t count, uint64_t time)
{
    return drain_deliver(
        drain, &(struct perf_record){.event = {.kind = EVENT_LOST, .time = time, .lost = {what, count}}});
}

/* A command counts from its exec, which makes it a member. */
static bool is_followed(const struct session *session, const struct stallmap_sample *sample)
{
    const struct source_request *request = &session->plan.request;
    if (request->scope == SCOPE_THREAD)
        return sample->tid == (uint32_t)request->pid;
    return (request->scope == SCOPE_PROCESS && sample->pid == (uint32_t)request->pid) ||
           threads_is_member(&session->threads, sample->tid, sample->time);
}

int drain_sample(const struct drain *drain, const struct perf_record *record)
{
    const struct session *session = drain->session;
    const struct stallmap_sample *sample = &record->event.sample.taken;
    bool wants_kernel = session->plan.tuning.flags & STALLMAP_SAMPLER_KERNEL ||
                        (session->plan.request.kernel && sample->method == STALLMAP_METHOD_TIMER);
    if (sample->flags & STALLMAP_SAMPLE_KERNEL && !wants_kernel)
        return 0;
    return !session->plan.filtered || is_followed(session, sample) ? drain_deliver(drain, record) : 0;
}
