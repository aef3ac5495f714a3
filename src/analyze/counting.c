/* Counts samples a chunk at a time, which lets their cache misses overlap. In a long file a second thread
 * counts while the first reads on; it is idle whenever anything but a sample is handled. */
#include "analyze/tally.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

enum { CHUNK_SIZE = 4096, CHUNKS = 4, CHUNKS_BEFORE_THREAD = 16, AHEAD = 12 };

struct chunk {
    size_t count;
    struct queued {
        struct sample_entry entry;
        struct named_sample sample;
    } items[CHUNK_SIZE];
};

struct sample_counter {
    struct stallmap_profile *profile;
    size_t filling, filled_here; /* the reader's chunk, and how many it has counted itself */
    bool has_thread;
    bool handed_over; /* since the thread was last idle */
    pthread_t thread;
    sem_t full, empty; /* `empty` leaves out the reader's chunk */
    _Atomic bool out_of_memory;
    struct chunk chunks[CHUNKS];
};

struct sample_counter *counting_new(struct stallmap_profile *profile)
{
    struct sample_counter *counting = calloc(1, sizeof *counting);
    if (counting)
        counting->profile = profile;
    return counting;
}

static void count_chunk(struct sample_counter *counting, struct chunk *chunk)
{
    struct stallmap_profile *profile = counting->profile;
    struct queued *items = chunk->items;
    size_t count = chunk->count;
    bool fits = !counting->out_of_memory;
    for (size_t i = 0; i < count && fits; i++) {
        if (i + 3 * (size_t)AHEAD < count)
            prefetch_bytes(&items[i + 3 * (size_t)AHEAD], sizeof *items);
        if (i + 2 * (size_t)AHEAD < count)
            prefetch_sample(profile, &items[i + 2 * (size_t)AHEAD].sample, PREFETCH_SLOT);
        if (i + AHEAD < count)
            prefetch_sample(profile, &items[i + AHEAD].sample, PREFETCH_ROW);
        fits = count_sample(profile, &items[i].sample);
    }
    if (!fits)
        counting->out_of_memory = true;
    chunk->count = 0;
}

static void take_from(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* An empty chunk ends it. */
static void *count_chunks(void *context)
{
    struct sample_counter *counting = context;
    for (size_t next = 0;; next = (next + 1) % CHUNKS) {
        take_from(&counting->full);
        if (!counting->chunks[next].count)
            return NULL;
        count_chunk(counting, &counting->chunks[next]);
        sem_post(&counting->empty);
    }
}

static void start_thread(struct sample_counter *counting)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < 2)
        return;
    sem_init(&counting->full, 0, 0);
    sem_init(&counting->empty, 0, CHUNKS - 1);
    /* The caller's signals are not for this thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    counting->has_thread = pthread_create(&counting->thread, NULL, count_chunks, counting) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool counting_add(struct sample_counter *counting, const struct named_sample *sample)
{
    struct chunk *chunk = &counting->chunks[counting->filling];
    struct queued *item = &chunk->items[chunk->count++];
    if (chunk->count + AHEAD < CHUNK_SIZE)
        prefetch_bytes(item + AHEAD, sizeof *item);
    item->entry = *sample->entry;
    item->sample = *sample;
    item->sample.entry = &item->entry;
    if (chunk->count < CHUNK_SIZE)
        return true;
    const struct stallmap_profile *profile = counting->profile;
    if (counting->has_thread) {
        counting->handed_over = true;
        counting->filling = (counting->filling + 1) % CHUNKS;
        sem_post(&counting->full);
        take_from(&counting->empty);
    } else {
        count_chunk(counting, chunk);
        /* A live recorder stays one thread. */
        if (++counting->filled_here == CHUNKS_BEFORE_THREAD && current_input(profile)->path)
            start_thread(counting);
    }
    return !counting->out_of_memory;
}

bool counting_catch_up(struct sample_counter *counting)
{
    for (int i = 1; counting->handed_over && i < CHUNKS; i++)
        take_from(&counting->empty);
    for (int i = 1; counting->handed_over && i < CHUNKS; i++)
        sem_post(&counting->empty);
    counting->handed_over = false;
    count_chunk(counting, &counting->chunks[counting->filling]);
    return !counting->out_of_memory;
}

bool counting_end_input(struct sample_counter *counting)
{
    bool fits = counting_catch_up(counting);
    if (counting->has_thread) {
        sem_post(&counting->full);
        pthread_join(counting->thread, NULL);
    }
    counting->has_thread = false;
    counting->filling = counting->filled_here = 0;
    return fits;
}
