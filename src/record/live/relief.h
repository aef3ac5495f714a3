/* A thread that empties the rings while the recorder's own is held up, as by a download of debug information.
 */
#ifndef RECORD_LIVE_RELIEF_H
#define RECORD_LIVE_RELIEF_H

#include "sample/event.h"

struct relief;

/* Called only between relief_begin and relief_end. */
typedef int relief_drain(void *context, const struct event_sink *sink, struct stallmap_error *error);

/* NULL if no thread can be had. The other calls accept that. */
struct relief *relief_new(relief_drain *drain, void *context);
void relief_free(struct relief *relief);

void relief_begin(struct relief *relief);
void relief_end(struct relief *relief);
/* Passes on what was drained meanwhile, or the failure to drain it. */
int relief_hand_over(struct relief *relief, const struct event_sink *sink, struct stallmap_error *error);

#endif
