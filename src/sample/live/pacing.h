/* Chooses which of a session's two timers runs, and for what part of the time.
 *
 * What a thread has run since its last sample is lost when it ends, so short threads need a short period. The
 * kernel cannot change the period of inherited events, hence the second timer. To keep its cost down a timer
 * can rest: it then runs in short windows, whose samples also stand for the rest before them. */
#ifndef SAMPLE_LIVE_PACING_H
#define SAMPLE_LIVE_PACING_H

#include "sample/live/session.h"

/* A zeroed one runs the usual timer all the time. */
struct pacing {
    unsigned one_in; /* the caller's wish: run for at most this part of the time */
    bool fine, resting;
    unsigned slow_switches; /* in a row: with many threads and CPUs, switching costs more than it saves */
    uint64_t since, rested, rest_began; /* the latest window, the rest before it, and the one after */
    uint64_t review_due, ended_threads, sampled_time;
};

/* Call before each drain. */
int pacing_step(struct pacing *pacing, struct session *session, struct stallmap_error *error);
/* Takes each event, and corrects the weight of the timers' samples. */
void pacing_see(struct pacing *pacing, struct event *event);

#endif
