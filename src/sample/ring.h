/* The reading end of a kernel event ring. */
#ifndef SAMPLE_RING_H
#define SAMPLE_RING_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed ring is unmapped. */
struct ring {
    struct perf_event_mmap_page *control;
    size_t data_size;
    uint64_t head, tail;
    void *unwrapped; /* holds a record that straddles the end */
};

/* Maps at least `data_size` bytes, or less if the locked-memory limit demands. Returns a negative errno
 * value on failure. */
int ring_map(struct ring *ring, int fd, size_t data_size);
void ring_unmap(struct ring *ring);

/* The next record, valid until the next call; NULL when there is none for now, by which time the kernel has
 * been given the room back. */
const struct perf_event_header *ring_next(struct ring *ring);

#endif
