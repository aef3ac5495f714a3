/* A plan's events, opened on every thread and CPU that they need, and the rings that they write to. */
#ifndef SAMPLE_LIVE_SESSION_H
#define SAMPLE_LIVE_SESSION_H

#include "base/table.h"
#include "machine/ring.h"
#include "sample/live/plan.h"
#include "sample/perf_record.h"

struct open_event {
    uint64_t id; /* inherited copies write their original's */
    int fd;
    uint32_t planned, channel; /* indices */
};

/* All the events of one CPU share a ring. */
struct channel {
    int cpu; /* -1 if it follows one thread everywhere */
    int fd;  /* of the event that owns the ring */
    struct ring ring;
    uint64_t lost_in_records, lost_delivered;
};

struct session {
    struct plan plan;
    struct table events; /* of struct open_event */
    VEC(struct channel) channels;
    /* Threads born while we attached may have both inherited events and been given their own. */
    bool may_double;
    struct table claims;
    uint64_t claims_swept;
};

/* Takes over the plan, also on failure; session_close is due either way. */
int session_open(struct session *session, struct plan *plan, struct stallmap_error *error);
void session_close(struct session *session);
int session_enable(struct session *session, bool enabled, struct stallmap_error *error);

int session_map_rings(struct session *session, struct stallmap_error *error);

/* As an event_sink, with the bytes that the hardware wrote. */
struct record_sink {
    int (*take)(void *context, const struct perf_record *record, struct stallmap_error *error);
    void *context;
};

int session_drain(struct session *session, const struct record_sink *sink, struct stallmap_error *error);

/* One event's right to speak for a thread on a CPU. */
struct claim {
    struct {
        uint32_t tid, channel, planned;
    } key;
    uint64_t id, time;
};

#endif
