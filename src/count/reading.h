/* Reads a set's counters, and turns readings into counts. Arrays of readings have one for each counter. */
#ifndef COUNT_READING_H
#define COUNT_READING_H

#include "count/set.h"

enum { GROUP_READ_HEADER = 3 }; /* words: the number of values, the time enabled and the time running */

/* The time of one family of counters. */
struct coverage {
    double enabled, running;
};

/* A sum of counts, each scaled up to its whole time. */
struct counter_tally {
    double value, enabled, running;
    bool present, inexact;
};

int set_read(struct counter_set *set, struct counter_reading *readings, struct stallmap_error *error);
/* Fills the set's `spans` with what was counted since the last call. */
int set_read_interval(struct counter_set *set, struct stallmap_error *error);

static inline struct counter_reading reading_since(struct counter_reading now, struct counter_reading before)
{
    return (struct counter_reading){now.value - before.value, now.running - before.running,
                                    now.missed - before.missed};
}

static inline void reading_add(struct counter_reading *sum, struct counter_reading more)
{
    sum->value += more.value;
    sum->running += more.running;
    sum->missed += more.missed;
}

/* `spans` are differences of readings. Call set_cover once before adding any of them with tally_add. */
void set_cover(struct counter_set *set, const struct counter_reading *spans);
void tally_add(struct counter_tally *tally, const struct counter_set *set, size_t counter,
               struct counter_reading span);
/* Both at once, adding to one tally for each event. */
void set_tally(struct counter_set *set, const struct counter_reading *spans, struct counter_tally *tallies);

enum stallmap_count_status tally_status(const struct counter_tally *tally, const struct event_state *state);
double tally_share(const struct counter_tally *tally);
struct stallmap_count tally_count(const struct counter_tally *tally, const struct event_state *state);

#endif
