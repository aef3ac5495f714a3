/* Puts events from several nearly ordered streams into time order. Equal times keep their arrival order. */
#ifndef SAMPLE_EVENT_QUEUE_H
#define SAMPLE_EVENT_QUEUE_H

#include "sample/event.h"

struct event_queue;

struct event_queue *event_queue_new(void);
void event_queue_free(struct event_queue *queue);

/* A sink that copies events, with all that they point to, into the queue. */
struct event_sink event_queue_input(struct event_queue *queue);

/* Delivers and forgets the events whose time is at most `until`. The sink must not use the queue. */
int event_queue_release(struct event_queue *queue, uint64_t until, const struct event_sink *sink,
                        struct stallmap_error *error);

/* The memory that the waiting events take. */
size_t event_queue_bytes(const struct event_queue *queue);
/* Delivers the oldest events until the rest take at most `bytes`. */
int event_queue_shrink(struct event_queue *queue, size_t bytes, const struct event_sink *sink,
                       struct stallmap_error *error);

#endif
