#include "import/ordering.h"

#include "base/error.h"

/* Room for about 800,000 samples. Writers empty every CPU's buffer in turn, so disorder seldom reaches it. */
#define MOST_WAITING_BYTES ((size_t)64 << 20)

int ordering_init(struct ordering *ordering, struct event_sink output, struct stallmap_error *error)
{
    *ordering = (struct ordering){.queue = event_queue_new(), .output = output};
    ordering->input = event_queue_input(ordering->queue);
    return ordering->queue ? 0 : fail_memory(error);
}

void ordering_free(struct ordering *ordering)
{
    event_queue_free(ordering->queue);
}

static int deliver(void *context, const struct event *event, struct stallmap_error *error)
{
    struct ordering *ordering = context;
    if (event->time >= ordering->delivered) {
        ordering->delivered = event->time;
        return event_deliver(&ordering->output, event, error);
    }
    struct event late = *event;
    late.time = ordering->delivered;
    return event_deliver(&ordering->output, &late, error);
}

int ordering_add(struct ordering *ordering, const struct event *event, struct stallmap_error *error)
{
    if (!event->time)
        return deliver(ordering, event, error);
    ordering->newest = MAX(ordering->newest, event->time);
    TRY(event_deliver(&ordering->input, event, error));
    if (event_queue_bytes(ordering->queue) <= MOST_WAITING_BYTES)
        return 0;
    return event_queue_shrink(ordering->queue, MOST_WAITING_BYTES / 16 * 15,
                              &(struct event_sink){deliver, ordering}, error);
}

int ordering_release(struct ordering *ordering, uint64_t until, struct stallmap_error *error)
{
    return event_queue_release(ordering->queue, until, &(struct event_sink){deliver, ordering}, error);
}
