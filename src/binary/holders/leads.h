/* The values from which the followed block can be reached, by what a tracer has stored and loaded. */
#ifndef BINARY_HOLDERS_LEADS_H
#define BINARY_HOLDERS_LEADS_H

#include "binary/holders/route.h"
#include "binary/tracer.h"

/* Where in the block the last pointer of a route points. */
enum aim { AIM_START, AIM_PAST_HEADER, AIM_INSIDE };

/* Following `route` from `base` ends at the block. */
struct lead {
    uint64_t base;
    struct route route;
    enum aim aim;
    bool is_new; /* since the leads were last listed */
};

enum { LEADS_MAX = 48 };

struct leads {
    struct lead items[LEADS_MAX]; /* the first is the block itself */
    size_t count;
};

/* Replaces `leads`, which is zeroed the first time. */
void leads_update(struct leads *leads, const struct tracer *tracer);
/* The same way, starting from `value`. False if that is not related to the lead's base. */
bool lead_from(const struct table *terms, const struct lead *lead, uint64_t value, struct lead *result);
/* Puts a hop before a lead's route. False if it is full. */
bool lead_prepend(struct lead *lead, int64_t offset);
bool leads_include(const struct table *terms, const struct leads *leads, uint64_t value);
bool routes_equal(const struct route *a, const struct route *b);

/* Makes the tracer's memory such that the route leads from `value` to the block. Returns what stands for
 * `value`, which is the block itself if the route is empty. */
uint64_t lead_establish(struct tracer *tracer, const struct lead *lead, uint64_t value);

#endif
