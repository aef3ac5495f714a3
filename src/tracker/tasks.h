/* Under the signal method, supplies what threads cannot report themselves: that they were killed or renamed.
 */
#ifndef TRACKER_TASKS_H
#define TRACKER_TASKS_H

#include "base/table.h"
#include "sample/event.h"

struct tasks {
    struct table threads;
    struct table forks; /* the times of those that only one side has reported */
    uint64_t checked_at;
};

void tasks_init(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* False for a process that is none of the command's. A report that names one would have us read its memory.
 */
bool tasks_may_report(const struct tasks *tasks, uint32_t pid);
/* Looks at an event that is about to be delivered, and delivers any that it implies. */
int tasks_follow(struct tasks *tasks, const struct event *event, const struct event_sink *sink,
                 struct stallmap_error *error);
int tasks_find_exits(struct tasks *tasks, uint64_t now, const struct event_sink *sink,
                     struct stallmap_error *error);

/* Parent and child both report the time of a fork. False when out of memory. */
bool tasks_pair_fork(struct tasks *tasks, uint64_t time);
/* Just before the oldest fork whose child is still awaited, or UINT64_MAX. Gives up on those before `since`.
 */
uint64_t tasks_complete_until(struct tasks *tasks, uint64_t since);

#endif
