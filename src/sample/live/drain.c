/* Turns what a session's rings hold into events. */
#include "sample/live/drain.h"

#include "base/error.h"
#include "machine/gate.h"

#include <limits.h>

/* Every planned event has the same sample_id fields. */
static struct record_origin origin_of(const struct session *session, const struct perf_event_header *header)
{
    enum { TRAILER_WORDS = 4 };
    const uint64_t *words = (const uint64_t *)(header + 1);
    size_t count = header->size / sizeof *words - 1;
    if (count < TRAILER_WORDS)
        return (struct record_origin){0};
    bool sample = header->type == PERF_RECORD_SAMPLE;
    const uint64_t *thread = sample ? words + 2 : words + count - TRAILER_WORDS;
    return (struct record_origin){.event = table_find(&session->events, sample ? words : words + count - 1),
                                  .pid = (uint32_t)thread[0],
                                  .tid = (uint32_t)(thread[0] >> 32),
                                  .time = thread[1]};
}

static bool gives_samples(const struct planned_event *event)
{
    return takes_samples(event) && event->role != ROLE_PAGE_FAULTS;
}

static int deliver_loss(const struct drain *drain, enum loss what, uint64_t *delivered, uint64_t total,
                        uint64_t time)
{
    if (total <= *delivered)
        return 0;
    uint64_t count = total - *delivered;
    *delivered = total;
    if (drain->channel->aux) /* word of a full AUX buffer may be among them */
        drain->channel->aux->stalled = true;
    return drain_loss(drain, what, count, time);
}

/* A record of `lost` does not say what was lost, but each event counts its own. Before Linux 6.0 none does,
 * and what was lost is taken to be like what was read. */
static int deliver_losses(const struct drain *drain, uint64_t lost, uint64_t time)
{
    const struct session *session = drain->session;
    struct channel *channel = drain->channel;
    uint64_t samples = 0, records = 0, value_and_lost[2];
    if (!session->plan.events.items[0].attr.read_format) {
        uint64_t part = channel->aux ? lost : lost * (channel->samples + 1) / (channel->records + 1);
        samples = channel->lost_samples + part;
        records = channel->lost_records + lost - part;
    }
    TABLE_EACH (const struct open_event, event, &session->events)
        if (&session->channels.items[event->channel] == channel &&
            gate_read(event->fd, value_and_lost, sizeof value_and_lost) == sizeof value_and_lost)
            *(gives_samples(&session->plan.events.items[event->planned]) ? &samples : &records) +=
                value_and_lost[1];
    TRY(deliver_loss(drain, LOSS_RECORDS, &channel->lost_records, records, time));
    return deliver_loss(drain, LOSS_SAMPLES, &channel->lost_samples, samples, time);
}

/* A loss is recorded only before the next record that fits, and there may never be one. */
static int deliver_unrecorded_losses(const struct drain *drain)
{
    const struct ring *ring = &drain->channel->ring;
    size_t largest_record = 2 * PATH_MAX;
    VEC_EACH (event, &drain->session->plan.events)
        largest_record += event->attr.sample_stack_user;
    return ring->peak && ring->peak + largest_record >= ring->data_size
               ? deliver_losses(drain, 0, monotonic_now())
               : 0;
}

static bool is_duplicate(struct session *session, const struct record_origin *origin)
{
    const struct open_event *event = origin->event;
    uint32_t stream = event->channel * (uint32_t)session->plan.events.count + event->planned;
    /* A CPU has one IBS sampler of each kind, so two events take turns on it, and nothing comes twice. */
    enum event_role role = session->plan.events.items[event->planned].role;
    return session->may_duplicate && role != ROLE_IBS_OP && role != ROLE_IBS_FETCH &&
           threads_is_duplicate(&session->threads, origin->tid, stream, event->id, origin->time);
}

/* False for a sample to drop. */
static bool complete_sample(const struct plan *plan, enum event_role role, struct perf_record *record)
{
    switch (role) {
    case ROLE_IBS_OP:
    case ROLE_IBS_FETCH:
        return complete_ibs_sample(plan, role == ROLE_IBS_FETCH, record);
    case ROLE_PEBS_LOADS:
    case ROLE_PEBS_STORES:
        complete_pebs_sample(role == ROLE_PEBS_STORES, record);
        return true;
    default:
        return true;
    }
}

static int take_record(const struct drain *drain, const struct perf_event_header *header)
{
    struct session *session = drain->session;
    struct channel *channel = drain->channel;
    struct record_origin origin = origin_of(session, header);
    if (!origin.event)
        return 0;
    if (channel->aux && header->type == PERF_RECORD_AUX)
        return spe_take_chunk(drain, header, &origin);
    if (channel->aux)
        spe_follow_threads(channel->aux, header, &origin);

    const struct planned_event *planned = &session->plan.events.items[origin.event->planned];
    struct perf_record record;
    int parsed = perf_record_parse(&planned->attr, ARCHITECTURE_HOST, header, header->size, &record);
    if (parsed < 0)
        return fail(drain->error, EBADMSG, "the kernel wrote a record of type %u that cannot be read",
                    header->type);
    if (header->type == PERF_RECORD_LOST)
        return deliver_losses(drain, record.event.lost.count, origin.time);
    channel->records++;
    channel->samples += header->type == PERF_RECORD_SAMPLE && gives_samples(planned);
    if (!parsed || is_duplicate(session, &origin))
        return 0;
    if (record.event.kind != EVENT_SAMPLE)
        return drain_deliver(drain, &record);
    if (planned->role == ROLE_PAGE_FAULTS)
        complete_page_fault(drain->channel, &planned->attr, header, &record);
    return complete_sample(&session->plan, planned->role, &record) ? drain_sample(drain, &record) : 0;
}

/* A thread's birth may be in another CPU's ring than its first samples. */
static bool learn_members(struct session *session, struct ring *ring)
{
    const struct perf_event_attr *sideband = &session->plan.events.items[0].attr;
    uint64_t position = ring->tail;
    for (const struct perf_event_header *header; (header = ring_peek(ring, &position));) {
        struct perf_record record;
        if ((header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT ||
             header->type == PERF_RECORD_COMM) &&
            perf_record_parse(sideband, ARCHITECTURE_HOST, header, header->size, &record) > 0 &&
            record.event.kind != EVENT_NAME && !threads_learn(&session->threads, &record.event))
            return false;
    }
    return true;
}

static int drain_channel(const struct drain *drain)
{
    struct channel *channel = drain->channel;
    if (channel->aux)
        TRY(spe_finish_chunk(drain));
    for (const struct perf_event_header *header; (header = ring_next(&channel->ring));)
        TRY(take_record(drain, header));
    TRY(deliver_unrecorded_losses(drain));
    return channel->aux ? spe_release(drain) : 0;
}

int session_drain(struct session *session, const struct record_sink *sink, struct stallmap_error *error)
{
    uint64_t began = monotonic_now();
    bool has_members = session->plan.filtered && session->plan.request.scope != SCOPE_THREAD;
    VEC_EACH (channel, &session->channels)
        if (channel->ring.control)
            ring_begin(&channel->ring);
    VEC_EACH (channel, &session->channels)
        if (channel->ring.control && has_members && !learn_members(session, &channel->ring))
            return fail_memory(error);
    VEC_EACH (channel, &session->channels)
        if (channel->ring.control)
            TRY(drain_channel(&(struct drain){session, channel, sink, error}));
    threads_expire(&session->threads, began);
    return 0;
}

uint64_t channel_count_pending(struct channel *channel)
{
    if (channel->aux)
        return spe_count_pending(channel);
    uint64_t count = 0, position = channel->ring.tail;
    for (const struct perf_event_header *header; (header = ring_peek(&channel->ring, &position));)
        count += header->type == PERF_RECORD_SAMPLE;
    return count;
}

bool channel_is_half_full(const struct channel *channel)
{
    const struct perf_event_mmap_page *control = channel->ring.control;
    const struct aux_reader *aux = channel->aux;
    return __atomic_load_n(&control->data_head, __ATOMIC_RELAXED) - channel->ring.tail >=
               channel->ring.data_size / 2 ||
           (aux && __atomic_load_n(&control->aux_head, __ATOMIC_RELAXED) - aux->position >= aux->size / 2);
}
