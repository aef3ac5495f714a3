/* A thread that empties the rings while the recorder's own is held up, as by a download of debug information.
 */
#ifndef RECORD_DRAIN_THREAD_H
#define RECORD_DRAIN_THREAD_H

#include "sample/event.h"

struct drain_thread;

/* Called only between drain_thread_begin and drain_thread_end. */
typedef int drain_function(void *context, const struct event_sink *sink, struct stallmap_error *error);

/* NULL if no thread can be had. The other calls accept that. */
struct drain_thread *drain_thread_new(drain_function *drain, void *context);
void drain_thread_free(struct drain_thread *thread);

void drain_thread_begin(struct drain_thread *thread);
void drain_thread_end(struct drain_thread *thread);
/* Passes on what was drained meanwhile, or the failure to drain it. */
int drain_thread_hand_over(struct drain_thread *thread, const struct event_sink *sink,
                           struct stallmap_error *error);

#endif
