/* What the recorder's later stages need to know of the tracker. */
#ifndef PRELOAD_TRACKING_H
#define PRELOAD_TRACKING_H

#define TRACKER_BUFFER_NAME "stallmap-tracker" /* of the memfd that holds the channel */

enum {
    CHAIN_BITS = 18,
    LARGEST_SKIPPED_BLOCK = 16384, /* larger ones are followed whatever that costs */
    MOST_WEIGHT_BITS = 10,         /* of a site's smaller ones, at least one in 2^10 is */
};

/* Whether a process reports its allocations, or why not. */
enum tracking {
    TRACKING_ABSENT,
    TRACKING_HEAP,
    TRACKING_BUILT_IN_ALLOCATOR,
    TRACKING_SANITIZED,
    TRACKING_KINDS,
};

/* What the tracker has had to give up in a process. */
enum tracker_limit {
    LIMIT_NEW_SITES,      /* the table of call chains is full */
    LIMIT_SYSTEM_CALLS,   /* the program forbids some that the tracker uses */
    LIMIT_NEW_BLOCKS,     /* it forbids reading the clock */
    LIMIT_SIGNAL_SAMPLES, /* it forbids that, or returning from a signal handler */
    TRACKER_LIMITS,
};

#endif
