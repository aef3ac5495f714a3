/* A small pool of short-lived hardware breakpoints in other threads. The kernel itself stops each one after
 * its hits, so a thread is never slowed for long, whatever becomes of us. */
#ifndef PROBE_BREAKPOINTS_H
#define PROBE_BREAKPOINTS_H

#include "sample/event.h"

enum { BREAKPOINTS_PER_THREAD = 4, BREAKPOINT_POOL_SIZE = 16 };

enum breakpoint_kind { BREAK_ON_EXECUTE, BREAK_ON_WRITE, BREAK_ON_ACCESS };

struct breakpoint_request {
    uint32_t tid;
    enum breakpoint_kind kind;
    uint64_t addresses[BREAKPOINTS_PER_THREAD]; /* instructions, or aligned 8-byte words */
    size_t count;
    unsigned hits_each;
    uint64_t expires;
    uint32_t mark; /* added to the flags of each hit */
};

/* A zeroed pool is empty. */
struct breakpoints {
    struct armed *armed[BREAKPOINT_POOL_SIZE];
};

/* Returns how many of the addresses found a debug register, or a negative errno value if none did: -ENOSPC
 * when they are all taken, -EAGAIN when the pool is full. */
int breakpoints_arm(struct breakpoints *pool, const struct breakpoint_request *request);
bool breakpoints_in_thread(const struct breakpoints *pool, uint32_t tid);

/* Delivers hits as samples, and releases breakpoints that are used up or have expired. */
int breakpoints_drain(struct breakpoints *pool, uint64_t now, const struct event_sink *sink,
                      struct stallmap_error *error);
void breakpoints_release(struct breakpoints *pool);

#endif
