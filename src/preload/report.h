/* The writing end of the channel. */
#ifndef PRELOAD_REPORT_H
#define PRELOAD_REPORT_H

#include "preload/channel.h"
#include "preload/preload.h"

extern struct channel *channel __attribute__((visibility("hidden")));

/* False if the environment names no channel that this process can use. */
bool report_connect(void);

INLINE bool is_sampling(void)
{
    return resting_mode == MODE_TRACKING && channel->sample_period;
}

/* This process's id, or 0 if the recorder would know it by another. */
uint32_t reporting_pid(void);

/* Stamps and sends. Waits for room while the recorder is at work; false if the report was dropped. */
bool report(enum report_kind kind, uint64_t address, uint64_t size, uint32_t id);

/* The same in two steps, for a report with details: the caller fills in what report_begin returns, unless
 * that is NULL. A sample never waits for room. */
struct draft {
    struct slot *slot;
    uint64_t final_state;
};

union detail *report_begin(struct draft *draft, enum report_kind kind, uint64_t address, uint64_t size,
                           uint32_t id);

INLINE void report_finish(const struct draft *draft)
{
    atomic_store_explicit(&draft->slot->state, draft->final_state, memory_order_release);
}

#endif
