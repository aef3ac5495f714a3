/* The writing end of the channel. */
#ifndef PRELOAD_REPORT_H
#define PRELOAD_REPORT_H

#include "preload/channel.h"
#include "preload/state.h"

extern struct tracker_channel *channel HIDDEN;

/* False if the environment names no channel that this process can use. */
bool report_connect(void);
/* From now on no new blocks are followed, and reports carry a time that may be some milliseconds early. */
void report_without_clock(void);

INLINE bool is_sampling(void)
{
    return resting_mode == MODE_TRACKING && channel->sample_period;
}

/* This process's id, or 0 if it is not connected. */
uint32_t reporting_pid(void);

/* Stamps and sends. Waits for room while the recorder is at work; false if the report was dropped. */
bool report(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id);
/* Once for each. */
void report_limit(enum tracker_limit limit);

/* The same in two steps: to fill in details, or to stamp a report before knowing whether it is true. A sample
 * never waits for room. */
struct draft {
    struct slot *slot; /* NULL if the report was dropped */
    uint64_t position;
    enum report_kind kind;
};

struct draft report_begin(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id);

/* For the kinds that have details; NULL if the report was dropped. */
INLINE union detail *report_detail(const struct draft *draft)
{
    return draft->slot ? &((struct long_slot *)draft->slot)->detail : NULL;
}

INLINE void report_finish(const struct draft *draft, bool is_true)
{
    if (draft->slot)
        atomic_store_explicit(&draft->slot->state,
                              slot_state(draft->position, is_true ? draft->kind : REPORT_WITHDRAWN),
                              memory_order_release);
}

#endif
