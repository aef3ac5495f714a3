/* What the reader of rings shares with the methods that have bytes of their own to decode. */
#ifndef SAMPLE_LIVE_DRAIN_H
#define SAMPLE_LIVE_DRAIN_H

#include "sample/formats/spe.h"
#include "sample/live/session.h"

struct drain {
    struct session *session;
    struct channel *channel;
    const struct record_sink *sink;
    struct stallmap_error *error;
};

/* Who wrote a record, and when. */
struct record_origin {
    const struct open_event *event; /* NULL if it is none of ours */
    uint32_t pid, tid;
    uint64_t time;
};

static inline int drain_deliver(const struct drain *drain, const struct perf_record *record)
{
    return drain->sink->take(drain->sink->context, record, drain->error);
}

/* Delivers the sample unless its mode or its thread was not asked for. */
int drain_sample(const struct drain *drain, const struct perf_record *record);
int drain_loss(const struct drain *drain, enum loss what, uint64_t count, uint64_t time);

void complete_page_fault(struct channel *channel, const struct perf_event_attr *attr,
                         const struct perf_event_header *header, struct perf_record *record);
/* False for a sample to drop. */
bool complete_ibs_sample(const struct plan *plan, bool fetch, struct perf_record *record);
void complete_pebs_sample(bool store, struct perf_record *record);

enum { AUX_TURNS = 4096 };

/* A thread's stay on a CPU. */
struct time_slice {
    uint64_t until;
    uint32_t pid, tid;
};

struct aux_reader {
    uint8_t *bytes;
    size_t size;
    /* The chunk that is being read, and when the kernel closed it. */
    uint64_t position, end, record_start, time;
    /* Of a chunk that holds more samples than were asked for, the rest stand for those after `wanted_end`. */
    uint64_t wanted_end, period;
    double allowance;        /* in records */
    bool occupied;           /* a sampled thread is on the CPU */
    uint64_t complete_until; /* all samples before this time have been handed over */
    bool stalled;            /* the kernel has disabled the event for want of room */
    struct spe_decoder decoder;
    uint8_t record[256];
    /* The kernel switches between threads of one program without closing the chunk. */
    uint64_t turns_start, turns_end, forgotten_until;
    struct time_slice turns[AUX_TURNS];
};

/* Learns from any record who comes onto the CPU, and who leaves it. */
void spe_follow_threads(struct aux_reader *aux, const struct perf_event_header *header,
                        const struct record_origin *origin);
/* Takes a PERF_RECORD_AUX. If the sink stops it, spe_finish_chunk goes on from there. */
int spe_take_chunk(const struct drain *drain, const struct perf_event_header *header,
                   const struct record_origin *origin);
int spe_finish_chunk(const struct drain *drain);
/* Gives the kernel back the room of what was read. */
int spe_release(const struct drain *drain);
uint64_t spe_count_pending(const struct channel *channel);

#endif
