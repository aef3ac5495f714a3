/* What the recorder's later stages need to know of the tracker. */
#ifndef PRELOAD_TRACKING_H
#define PRELOAD_TRACKING_H

#define TRACKER_BUFFER_NAME "stallmap-tracker" /* of the memfd that holds the channel */

/* Whether a process reports its allocations, or why not. */
enum tracking { TRACKING_ABSENT, TRACKING_HEAP, TRACKING_BUILT_IN_ALLOCATOR, TRACKING_SANITIZED };

#endif
