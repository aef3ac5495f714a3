/* Decides whose records count: once for a thread that two events watch, never for one not followed. */
#ifndef SAMPLE_LIVE_THREADS_H
#define SAMPLE_LIVE_THREADS_H

#include "base/table.h"
#include "sample/event.h"

struct threads {
    struct table owners, members;
    uint64_t expired_at;
};

void threads_init(struct threads *threads);
void threads_free(struct threads *threads);
/* Forgets what can no longer matter, given that all records before `now` have been read. */
void threads_expire(struct threads *threads, uint64_t now);

/* Of the events `id` that feed one `stream` for a thread, only the first to write a record counts. */
bool threads_is_duplicate(struct threads *threads, uint32_t tid, uint32_t stream, uint64_t id, uint64_t time);

/* Members are the threads whose exec or birth was seen. Events may come in any order, and more than once.
 * False when out of memory. */
bool threads_learn(struct threads *threads, const struct event *event);
bool threads_is_member(const struct threads *threads, uint32_t tid, uint64_t time);

#endif
