#include "machine/ring.h"

#include "base/util.h"
#include "machine/gate.h"

#include <errno.h>

enum { LARGEST_RECORD = UINT16_MAX, LARGEST_RING = 1 << 30 };

size_t ring_size_for(size_t bytes)
{
    size_t size = (size_t)getpagesize();
    while (size < bytes && size < LARGEST_RING)
        size *= 2;
    return size;
}

int ring_map_exactly(struct ring *ring, int fd, size_t data_size)
{
    size_t page = (size_t)getpagesize();
    void *mapping, *unwrapped = malloc(MIN(data_size, LARGEST_RECORD));
    int status = unwrapped ? gate_map(fd, page + data_size, 0, &mapping) : -ENOMEM;
    if (status < 0) {
        free(unwrapped);
        return status;
    }
    *ring = (struct ring){.control = mapping,
                          .data = (uint8_t *)mapping + page,
                          .data_size = data_size,
                          .unwrapped = unwrapped};
    return 0;
}

int ring_map(struct ring *ring, int fd, size_t data_size)
{
    for (size_t size = ring_size_for(data_size);; size /= 2) {
        int status = ring_map_exactly(ring, fd, size);
        if ((status != -EPERM && status != -ENOMEM) || size == ring_size_for(0))
            return status;
    }
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        gate_unmap(ring->control, (size_t)getpagesize() + ring->data_size);
    free(ring->unwrapped);
    *ring = (struct ring){0};
}

/* The acquire pairs with the kernel's barrier between writing records and publishing the head. */
static uint64_t published_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static const struct perf_event_header *step(struct ring *ring, uint64_t *position, uint64_t end)
{
    size_t offset = *position & (ring->data_size - 1), before_wrap = ring->data_size - offset;
    const struct perf_event_header *header = (const void *)(ring->data + offset);
    if (end - *position < sizeof *header)
        return NULL;
    size_t size = header->size;
    if (size < sizeof *header || size % sizeof *header || size > MIN(end - *position, ring->data_size))
        return NULL;
    *position += size;
    if (size <= before_wrap)
        return header;
    memcpy(ring->unwrapped, header, before_wrap);
    memcpy((uint8_t *)ring->unwrapped + before_wrap, ring->data, size - before_wrap);
    return ring->unwrapped;
}

void ring_begin(struct ring *ring)
{
    ring->head = published_head(ring);
    ring->reading = true;
}

const struct perf_event_header *ring_next(struct ring *ring)
{
    if (!ring->reading)
        ring_begin(ring);
    const struct perf_event_header *record = step(ring, &ring->tail, ring->head);
    if (record)
        return record;
    uint64_t first = ring->control->data_tail;
    ring->tail = ring->head;
    ring->reading = false;
    /* The release keeps our reads ahead of the kernel's reuse of the room. */
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    ring->peak = published_head(ring) - first;
    return NULL;
}

const struct perf_event_header *ring_peek(struct ring *ring, uint64_t *position)
{
    return step(ring, position, published_head(ring));
}
