/* A plan's events, opened on every thread and CPU that they need, and the rings that they write to. */
#ifndef SAMPLE_LIVE_SESSION_H
#define SAMPLE_LIVE_SESSION_H

#include "machine/ring.h"
#include "sample/live/plan.h"
#include "sample/live/threads.h"
#include "sample/perf_record.h"

struct open_event {
    uint64_t id; /* inherited copies write their original's */
    int fd;
    uint32_t planned, channel; /* indices */
};

/* All the events of one CPU share a ring. */
/* How many page faults the kernel lets pass before a thread's next sample of one. */
struct fault_period {
    uint32_t tid;
    uint64_t faults;
};

struct channel {
    int cpu; /* -1 if it follows one thread everywhere */
    int fd;  /* of the event that owns the ring; -1 if the CPU has none */
    bool needs_aux;
    struct ring ring;
    struct aux_reader *aux;
    uint64_t samples, records;             /* that have been read: `records` counts all kinds */
    uint64_t lost_samples, lost_records;   /* that have been delivered: these are apart */
    struct fault_period fault_periods[64]; /* by thread id */
};

struct session {
    struct plan plan;
    char reason[192];    /* see source_reason */
    struct table events; /* of struct open_event */
    VEC(struct channel) channels;
    struct threads threads;
    /* Threads born while we attached may have both inherited events and been given their own. */
    bool may_duplicate;
    bool missed_descendants; /* they belong to another user */
    bool running;
    uint64_t flush_cost; /* of the last flush of all channels, in CPU time */
};

/* Opens the method that was asked for or the best that there is. Leaves nothing to close on failure. */
int session_start(struct session *session, const struct source_request *request, const struct tuning *tuning,
                  struct stallmap_error *error);
/* Opens the timer, and beside it the hardware sampler. Returns whether there is a `second`. */
int session_start_both(struct session *timer, struct session *second, const struct source_request *request,
                       struct stallmap_error *error);
void session_close(struct session *session);
int session_enable(struct session *session, bool enabled, struct stallmap_error *error);
/* Stops or starts the events of one role in a running session. */
int session_rest(struct session *session, enum event_role role, bool resting, struct stallmap_error *error);
/* Makes SPE hand over the samples that it holds for one CPU. */
int session_flush_channel(struct session *session, const struct channel *channel,
                          struct stallmap_error *error);
int session_restart_channel(struct session *session, const struct channel *channel,
                            struct stallmap_error *error);

/* The steps of session_start, for a zeroed session that has been given its plan. */
int session_open(struct session *session, struct stallmap_error *error);
int session_map_rings(struct session *session, struct stallmap_error *error);
void session_unmap_rings(struct session *session);

/* As an event_sink, with the bytes that the hardware wrote. */
struct record_sink {
    int (*take)(void *context, const struct perf_record *record, struct stallmap_error *error);
    void *context;
};

/* If the sink fails, the next drain goes on after that record. */
int session_drain(struct session *session, const struct record_sink *sink, struct stallmap_error *error);
/* Call before a drain, to have SPE hand over what it has held for too long. */
int session_flush(struct session *session, struct stallmap_error *error);
/* See source_complete_until. */
uint64_t session_complete_until(const struct session *session);
/* Unread samples, before any are filtered out. */
uint64_t channel_count_pending(struct channel *channel);
bool channel_is_half_full(const struct channel *channel);

#endif
