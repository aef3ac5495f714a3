/* The signal method: each thread has a timer on its CPU time, and the handler reports its registers. */
#ifndef PRELOAD_SAMPLING_H
#define PRELOAD_SAMPLING_H

#include "preload/context.h"

void sampling_start_process(void);
/* Also for the one thread of a forked child, which has lost its timer. */
void sampling_start_thread(void);
void sampling_unblock(void);
bool sampling_is_blocked(void);
/* Deletes the timers of all threads, for good. */
void sampling_stop(void);

/* After libc has put its own handler for the signal over ours. */
void sampling_install_handler(void);
/* A signal frame takes kilobytes, which a coroutine's stack may not have to spare. So a thread gets a signal
 * stack from us whenever it has none of its own. */
void sampling_provide_stack(void);

#endif
