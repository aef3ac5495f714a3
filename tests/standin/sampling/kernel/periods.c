/* Counts operations down to the next sample. */
#include "kernel.h"

enum { SCRIPTED_PERIOD = 100000 };
#define TICK (4 * MILLISECOND)

/* As the kernel does at each tick: an eighth of the way to the period that would have been right. */
static void adjust_period(struct event *event, uint64_t time)
{
    if (time < event->adjusted + TICK)
        return;
    uint64_t right = event->counted_since_tick * SECOND / (time - event->adjusted) / event->attr.sample_freq;
    event->period = (7 * event->period + right) / 8;
    event->adjusted = time;
    event->counted_since_tick = 0;
}

uint64_t count_down(struct event *event, const struct act *act, unsigned one_in)
{
    const struct perf_event_attr *attr = &event->attr;
    if (!act->operations)
        return !attr->freq ? attr->sample_period : act->period ? act->period : SCRIPTED_PERIOD;
    event->counted += act->operations / one_in;
    event->counted_since_tick += act->operations / one_in;
    if (!attr->freq) {
        bool due = event->counted >= attr->sample_period;
        event->counted -= due ? attr->sample_period : 0;
        return due ? attr->sample_period : 0;
    }
    adjust_period(event, act->time);
    uint64_t period = event->counted >= event->period ? event->counted : 0;
    event->counted -= period;
    return period;
}
