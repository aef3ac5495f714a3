/* The reading end of a kernel event ring. */
#ifndef MACHINE_RING_H
#define MACHINE_RING_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed ring is unmapped. */
struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t data_size;
    uint64_t head, tail;
    bool reading;    /* a pass up to `head` is under way */
    size_t peak;     /* the most bytes that were in use during the last pass */
    void *unwrapped; /* holds a record that straddles the end */
};

/* Maps at least `data_size` bytes, or less if the locked-memory limit demands. Returns a negative errno
 * value on failure. */
int ring_map(struct ring *ring, int fd, size_t data_size);
/* For a size from ring_size_for. Fails with -EPERM at the locked-memory limit. */
int ring_map_exactly(struct ring *ring, int fd, size_t data_size);
void ring_unmap(struct ring *ring);

/* The least size that a ring can have and that holds `bytes`. */
size_t ring_size_for(size_t bytes);

/* The next record, valid until the next call; NULL when there is none for now, by which time the kernel has
 * been given the room back. One pass ends where the ring ended when it began. */
const struct perf_event_header *ring_next(struct ring *ring);
/* Begins a pass now rather than at the next ring_next. */
void ring_begin(struct ring *ring);
/* Walks all unread records without consuming them. `position` starts as the ring's `tail`. */
const struct perf_event_header *ring_peek(struct ring *ring, uint64_t *position);

#endif
