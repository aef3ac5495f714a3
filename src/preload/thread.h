/* Tells the recorder of threads, with their stacks and thread pointers, and of forks. */
#ifndef PRELOAD_THREAD_H
#define PRELOAD_THREAD_H

#include "preload/report.h"

/* Learns the calling thread's stack, if it is the main thread. */
void find_main_stack(void);
/* For any other. Never call it from malloc, whose caller may be pthread_getattr_np with the thread's lock
 * held. */
void find_thread_stack(void);
void report_stack(void);

/* Reports the calling thread, unless that was done in this process. */
void announce_thread(void);
/* Has forks reported, from now on. */
void follow_forks(void);

/* For a fork that ran no handlers. */
INLINE void announce_if_forked(void)
{
    if (UNLIKELY(self.pid != reporting_pid() && self.pid))
        announce_thread();
}

#endif
