/* The rules of Intel's caching and home agents (CHAs), one on each tile of the mesh. */
#ifndef EVENTS_CHA_H
#define EVENTS_CHA_H

#include "events/resolver.h"

/* The term that a name such as FILTER0_ALL_LLC stands for, or NULL. */
const struct term *cha_filter(const char *name);

/* Gives a named LLC lookup the cache states without which it counts nothing, and notes filters that the
 * kernel would drop. */
void cha_settle_filters(struct lookup *lookup);

/* The events that one CHA counts at the same time. A zeroed group is empty. */
struct cha_group {
    unsigned events;
    bool first_counter_taken;
    uint64_t filter, filter_mask;
};

/* Adds the part if it fits. Parts for other PMUs always do. */
bool cha_group_admit(struct cha_group *group, const struct event_part *part);

#endif
