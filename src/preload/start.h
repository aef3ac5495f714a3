/* Starts the tracker, at its constructor or at the first call from an earlier one. */
#ifndef PRELOAD_START_H
#define PRELOAD_START_H

#include "preload/state.h"

/* Starts the tracker if need be, and takes the calling thread out of MODE_NEW unless it is too early. */
void meet_thread(void);

/* Whether the allocation about to be made can be followed. */
INLINE bool is_tracking(void)
{
    if (UNLIKELY(self.mode == MODE_NEW))
        meet_thread();
    return LIKELY(self.mode == MODE_TRACKING);
}

#endif
