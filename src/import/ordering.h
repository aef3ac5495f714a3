/* Hands a file's events on in time order, in bounded memory. An event that comes too late for its place is
 * stamped with the time of the one before it; a sample keeps its own time in `taken`. */
#ifndef IMPORT_ORDERING_H
#define IMPORT_ORDERING_H

#include "sample/event_queue.h"

struct ordering {
    struct event_queue *queue;
    struct event_sink input, output;
    uint64_t newest;    /* the greatest time added */
    uint64_t delivered; /* the greatest time handed on */
};

int ordering_init(struct ordering *ordering, struct event_sink output, struct stallmap_error *error);
void ordering_free(struct ordering *ordering);

/* An event with the time 0 goes out at once. */
int ordering_add(struct ordering *ordering, const struct event *event, struct stallmap_error *error);
int ordering_release(struct ordering *ordering, uint64_t until, struct stallmap_error *error);

#endif
