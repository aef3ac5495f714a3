/* Events are appended to large chunks as they arrive. Each stretch that is already in order is a run, and a
 * heap merges the runs, so ordered input costs one copy and a few comparisons per event. */
#include "sample/event_queue.h"

#include "base/error.h"
#include "base/vec.h"

#define CHUNK_SIZE ((size_t)128 << 10)
#define MOST_SPARE_CHUNKS 64

/* Only as much of `event` is stored as its kind uses, and what it points to follows. */
struct queued_event {
    size_t size;
    struct event event;
};

struct queue_chunk {
    struct queue_chunk *next_spare;
    size_t size;
    size_t users; /* its runs, and the queue while it writes here */
    uint8_t bytes[];
};

struct run {
    uint64_t time; /* of the entry `at` */
    uint64_t arrival;
    uint8_t *at, *end;
    struct queue_chunk *chunk;
};

struct event_queue {
    VEC(struct run) heap; /* always has room for the open run */
    struct run open;      /* still growing, so not in the heap; empty when `at` is `end` */
    uint64_t last_time;
    size_t room; /* left in the open run's chunk */
    size_t bytes;
    struct queue_chunk *spares;
    size_t spare_count;
};

static void leave_chunk(struct event_queue *queue, struct queue_chunk *chunk)
{
    if (!chunk || --chunk->users)
        return;
    if (chunk->size != CHUNK_SIZE || queue->spare_count == MOST_SPARE_CHUNKS) {
        free(chunk);
        return;
    }
    chunk->next_spare = queue->spares;
    queue->spares = chunk;
    queue->spare_count++;
}

static bool start_chunk(struct event_queue *queue, size_t wanted)
{
    struct queue_chunk *chunk = queue->spares;
    size_t size = MAX(wanted, CHUNK_SIZE);
    if (chunk && size == CHUNK_SIZE) {
        queue->spares = chunk->next_spare;
        queue->spare_count--;
    } else {
        /* The slack lets a whole struct event be copied to or from a shortened entry. */
        chunk = malloc(sizeof *chunk + size + sizeof(struct queued_event));
        if (!chunk)
            return false;
    }
    *chunk = (struct queue_chunk){.size = size, .users = 1};
    leave_chunk(queue, queue->open.chunk);
    queue->open.chunk = chunk;
    queue->open.at = queue->open.end = chunk->bytes;
    queue->room = size;
    return true;
}

static inline bool comes_before(const struct run *a, const struct run *b)
{
    return a->time < b->time || (a->time == b->time && a->arrival < b->arrival);
}

static void close_run(struct event_queue *queue)
{
    struct run *open = &queue->open, *heap = queue->heap.items;
    if (open->at == open->end)
        return;
    size_t place = queue->heap.count++;
    for (; place && comes_before(open, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = *open;
    open->chunk->users++;
    open->at = open->end;
    open->arrival++;
}

/* Puts `run` in the top's place, and restores the order. It is written once, where it ends up. */
static inline void replace_top(struct run *heap, size_t count, struct run run)
{
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &run))
            break;
        heap[place] = heap[child];
    }
    heap[place] = run;
}

/* Room for an entry at the end of a run. NULL when out of memory. */
static inline struct queued_event *append(struct event_queue *queue, uint64_t time, size_t size)
{
    if (queue->open.at == queue->open.end || time < queue->last_time || size > queue->room) {
        close_run(queue);
        if (!vec_reserve(&queue->heap, queue->heap.count + 1))
            return NULL;
        if (size > queue->room && !start_chunk(queue, size))
            return NULL;
        queue->open.time = time;
    }
    struct queued_event *entry = (struct queued_event *)queue->open.end;
    entry->size = size;
    queue->open.end += size;
    queue->room -= size;
    queue->bytes += size;
    queue->last_time = time;
    return entry;
}

#define ENTRY_THROUGH(member)                                                                                \
    (offsetof(struct queued_event, event.member) + sizeof(((struct event *)0)->member))

static size_t entry_size(const struct event *event)
{
    const struct thread_state *state;
    switch (event->kind) {
    case EVENT_ALLOCATE:
    case EVENT_FREE:
        return ENTRY_THROUGH(block);
    case EVENT_SAMPLE:
        state = event->sample.state;
        if (!state && !event->sample.callchain_size)
            return ENTRY_THROUGH(sample);
        return sizeof(struct queued_event) + event->sample.callchain_size +
               (state ? sizeof *state + state->stack_size : 0);
    case EVENT_MAP:
        return sizeof(struct queued_event) + strlen(event->map.path) + 1;
    case EVENT_ARENA:
    case EVENT_NAME:
    case EVENT_EXEC:
        return sizeof(struct queued_event) + strlen(event->name) + 1;
    default:
        return sizeof(struct queued_event);
    }
}

static void copy_referents(struct event *event, void *room)
{
    if (event->kind == EVENT_SAMPLE) {
        size_t size = event->sample.callchain_size;
        if (size)
            event->sample.callchain = memcpy(room, event->sample.callchain, size);
        if (!event->sample.state)
            return;
        struct thread_state *state = memcpy((char *)room + size, event->sample.state, sizeof *state);
        state->stack = state->stack_size ? memcpy(state + 1, state->stack, state->stack_size) : NULL;
        event->sample.state = state;
    } else {
        const char **text = event->kind == EVENT_MAP ? &event->map.path : &event->name;
        *text = memcpy(room, *text, strlen(*text) + 1);
    }
}

static int take(void *context, const struct event *event, struct stallmap_error *error)
{
    size_t size = entry_size(event);
    struct queued_event *entry = append(context, event->time, roundup(size, _Alignof(struct queued_event)));
    if (!entry)
        return fail_memory(error);
    entry->event = *event;
    if (size > sizeof *entry)
        copy_referents(&entry->event, entry + 1);
    return 0;
}

static inline int deliver_oldest(struct event_queue *queue, const struct event_sink *sink,
                                 struct stallmap_error *error)
{
    const struct queued_event *entry = (const struct queued_event *)queue->heap.items->at;
    int result = event_deliver(sink, &entry->event, error);
    struct run top = *queue->heap.items;
    queue->bytes -= entry->size;
    top.at += entry->size;
    if (top.at < top.end) {
        top.time = ((const struct queued_event *)top.at)->event.time;
    } else {
        leave_chunk(queue, top.chunk);
        top = queue->heap.items[--queue->heap.count];
    }
    replace_top(queue->heap.items, queue->heap.count, top);
    return result;
}

struct event_queue *event_queue_new(void)
{
    return calloc(1, sizeof(struct event_queue));
}

void event_queue_free(struct event_queue *queue)
{
    if (!queue)
        return;
    VEC_EACH (run, &queue->heap)
        leave_chunk(queue, run->chunk);
    leave_chunk(queue, queue->open.chunk);
    for (struct queue_chunk *next; queue->spares; queue->spares = next) {
        next = queue->spares->next_spare;
        free(queue->spares);
    }
    vec_free(&queue->heap);
    free(queue);
}

struct event_sink event_queue_input(struct event_queue *queue)
{
    return (struct event_sink){take, queue};
}

int event_queue_release(struct event_queue *queue, uint64_t until, const struct event_sink *sink,
                        struct stallmap_error *error)
{
    close_run(queue);
    while (queue->heap.count && queue->heap.items[0].time <= until)
        TRY(deliver_oldest(queue, sink, error));
    return 0;
}

size_t event_queue_bytes(const struct event_queue *queue)
{
    return queue->bytes;
}

int event_queue_shrink(struct event_queue *queue, size_t bytes, const struct event_sink *sink,
                       struct stallmap_error *error)
{
    close_run(queue);
    while (queue->bytes > bytes)
        TRY(deliver_oldest(queue, sink, error));
    return 0;
}
