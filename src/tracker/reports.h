/* Turns the tracker's reports into events. */
#ifndef TRACKER_REPORTS_H
#define TRACKER_REPORTS_H

#include "preload/channel.h"
#include "tracker/tasks.h"

/* `detail` is NULL for a report from a short ring, and `stack` is for a sample. A report that makes no sense
 * is passed over. */
int deliver_report(struct tasks *tasks, enum report_kind kind, const struct report *report,
                   union detail *detail, const void *stack, const struct event_sink *sink,
                   struct stallmap_error *error);

#endif
