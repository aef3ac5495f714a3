/* What the two users of breakpoints share: the pool, and an account of what could not be armed. */
#ifndef RECORD_LIVE_PROBER_H
#define RECORD_LIVE_PROBER_H

#include "record/naming/namer.h"
#include "sample/breakpoints.h"

struct prober {
    struct namer *namer;
    struct entry_sink sink;
    struct breakpoints pool;
    unsigned threads_gone; /* before they could be armed */
};

/* Returns how many breakpoints were armed. The reason for none becomes a note in the report. */
size_t prober_arm(struct prober *prober, const struct breakpoint_request *request);

/* Allows `per_second` uses in the long run, and up to `reserve` at once. */
struct allowance {
    uint64_t spent_until;
};
bool allowance_take(struct allowance *allowance, uint64_t now, unsigned per_second, unsigned reserve);

#endif
