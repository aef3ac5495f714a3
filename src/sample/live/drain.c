/* Turns what a session's rings hold into events. */
#include "base/error.h"
#include "machine/gate.h"
#include "sample/live/session.h"

#include <limits.h>

#define CLAIM_LASTS SECOND

struct drain {
    struct session *session;
    struct channel *channel;
    const struct record_sink *sink;
    struct stallmap_error *error;
};

/* Who wrote a record, and when. Every planned event has the same sample_id fields. */
struct origin {
    const struct open_event *event;
    uint32_t tid;
    uint64_t time;
};

static struct origin origin_of(const struct session *session, const struct perf_event_header *header)
{
    enum { TRAILER_WORDS = 4 };
    const uint64_t *words = (const uint64_t *)(header + 1);
    size_t count = header->size / sizeof *words - 1;
    if (count < TRAILER_WORDS)
        return (struct origin){0};
    bool sample = header->type == PERF_RECORD_SAMPLE;
    const uint64_t *thread = sample ? words + 2 : words + count - TRAILER_WORDS;
    return (struct origin){.event = table_find(&session->events, sample ? words : words + count - 1),
                           .tid = (uint32_t)(thread[0] >> 32),
                           .time = thread[1]};
}

/* Of two events that watch one thread, the first to speak is heard. Claims lapse, as thread ids are reused.
 */
static bool is_double(struct session *session, const struct origin *origin)
{
    struct claim wanted = {.key = {origin->tid, origin->event->channel, origin->event->planned}};
    bool added;
    struct claim *claim = table_get(&session->claims, &wanted.key, &added);
    if (!claim)
        return false;
    if (!added && claim->id != origin->event->id && origin->time < claim->time + CLAIM_LASTS)
        return true;
    claim->id = origin->event->id;
    claim->time = origin->time;
    return false;
}

static void sweep_claims(struct session *session, uint64_t now)
{
    if (now < session->claims_swept + CLAIM_LASTS)
        return;
    session->claims_swept = now;
    for (size_t i = session->claims.count; i-- > 0;) {
        struct claim claim = ((struct claim *)session->claims.rows)[i];
        if (claim.time + CLAIM_LASTS < now)
            table_remove(&session->claims, &claim.key);
    }
}

static int deliver(const struct drain *drain, const struct perf_record *record)
{
    return drain->sink->take(drain->sink->context, record, drain->error);
}

/* The kernel tells of the same losses twice, in records and in counters. */
static int deliver_losses(const struct drain *drain, uint64_t total, uint64_t time)
{
    if (total <= drain->channel->lost_delivered)
        return 0;
    struct perf_record record = {.event = {.kind = EVENT_LOST,
                                           .time = time,
                                           .lost = {LOSS_SAMPLES, total - drain->channel->lost_delivered}}};
    drain->channel->lost_delivered = total;
    return deliver(drain, &record);
}

/* A loss is recorded only before the next record that fits, and there may never be one. */
static int deliver_unrecorded_losses(const struct drain *drain)
{
    struct session *session = drain->session;
    const struct ring *ring = &drain->channel->ring;
    size_t largest_record = 2 * PATH_MAX;
    VEC_EACH (event, &session->plan.events)
        largest_record += event->attr.sample_stack_user;
    if (!ring->peak || ring->peak + largest_record < ring->data_size)
        return 0;
    uint64_t total = 0;
    TABLE_EACH (const struct open_event, event, &session->events) {
        uint64_t value_and_lost[2];
        if (&session->channels.items[event->channel] == drain->channel &&
            gate_read(event->fd, value_and_lost, sizeof value_and_lost) == sizeof value_and_lost)
            total += value_and_lost[1];
    }
    return deliver_losses(drain, total, monotonic_now());
}

static int take_record(const struct drain *drain, const struct perf_event_header *header)
{
    struct session *session = drain->session;
    struct origin origin = origin_of(session, header);
    if (!origin.event)
        return 0;
    const struct planned_event *planned = &session->plan.events.items[origin.event->planned];
    struct perf_record record;
    int parsed = perf_record_parse(&planned->attr, ARCHITECTURE_HOST, header, header->size, &record);
    if (parsed < 0)
        return fail(drain->error, EBADMSG, "the kernel wrote a record of type %u that cannot be read",
                    header->type);
    if (!parsed)
        return 0;
    if (header->type == PERF_RECORD_LOST) {
        drain->channel->lost_in_records += record.event.lost.count;
        return deliver_losses(drain, drain->channel->lost_in_records, origin.time);
    }
    if (session->may_double && is_double(session, &origin))
        return 0;
    if (record.event.kind == EVENT_SAMPLE && (record.event.sample.taken.flags & STALLMAP_SAMPLE_KERNEL))
        return 0;
    return deliver(drain, &record);
}

int session_drain(struct session *session, const struct record_sink *sink, struct stallmap_error *error)
{
    uint64_t began = monotonic_now();
    VEC_EACH (channel, &session->channels) {
        if (!channel->ring.control)
            continue;
        struct drain drain = {session, channel, sink, error};
        ring_begin(&channel->ring);
        for (const struct perf_event_header *header; (header = ring_next(&channel->ring));)
            TRY(take_record(&drain, header));
        TRY(deliver_unrecorded_losses(&drain));
    }
    sweep_claims(session, began);
    return 0;
}
