#include "remedy/kept.h"

#include <pthread.h>

enum { MOST_KEPT = 1 << 18, BUCKET_BITS = 15, CANDIDATES = 16 };

struct kept_block {
    void *address;
    size_t size;
    struct kept_block *next_in_bucket;
    struct kept_block *next; /* among its site's freed blocks, or the spare records */
    size_t site;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_block records[MOST_KEPT], *spare, *freed[PLAN_SITES];
static size_t records_used;
static struct kept_block *buckets[1 << BUCKET_BITS];

static struct kept_block **bucket_of(const void *address)
{
    return &buckets[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

/* Every free asks, so this takes no lock. A run that keeps nothing reads no bucket either. */
static bool may_be_kept(const void *address)
{
    return __atomic_load_n(&records_used, __ATOMIC_RELAXED) &&
           __atomic_load_n(bucket_of(address), __ATOMIC_RELAXED);
}

static struct kept_block **find(const void *address)
{
    struct kept_block **place = bucket_of(address);
    while (*place && (*place)->address != address)
        place = &(*place)->next_in_bucket;
    return place;
}

static void forget(struct kept_block **place)
{
    struct kept_block *record = *place;
    __atomic_store_n(place, record->next_in_bucket, __ATOMIC_RELAXED);
    record->next = spare;
    spare = record;
}

/* The smallest that fits, among those freed last. */
static struct kept_block **best_fit(struct kept_block **place, size_t size, size_t alignment)
{
    struct kept_block **best = NULL;
    for (int tried = 0; *place && tried < CANDIDATES; place = &(*place)->next, tried++) {
        if ((*place)->size < size || (uintptr_t)(*place)->address & (alignment - 1))
            continue;
        if (!best || (*place)->size < (*best)->size)
            best = place;
        if ((*place)->size == size)
            break;
    }
    return best;
}

/* If none fits, one is given back: a site never has more blocks than it has needed at once. */
void *kept_reuse(const struct plan_site *site, size_t size, size_t alignment)
{
    struct kept_block **list = &freed[site - plan->sites];
    kept_lock();
    struct kept_block **fitting = best_fit(list, size, alignment), **place = fitting ? fitting : list;
    void *address = *place ? (*place)->address : NULL;
    if (address)
        *place = (*place)->next;
    if (address && !fitting)
        forget(find(address));
    kept_unlock();
    if (!fitting) {
        real.free(address);
        return NULL;
    }
    TALLY(changed);
    TALLY(reused);
    return address;
}

bool kept_add(const struct plan_site *site, void *block, size_t size)
{
    kept_lock();
    struct kept_block *record = spare;
    if (record) {
        spare = record->next;
    } else if (records_used < MOST_KEPT) {
        record = &records[__atomic_fetch_add(&records_used, 1, __ATOMIC_RELAXED)];
    }
    if (record) {
        *record = (struct kept_block){block, size, *bucket_of(block), NULL, (size_t)(site - plan->sites)};
        __atomic_store_n(bucket_of(block), record, __ATOMIC_RELAXED);
    }
    kept_unlock();
    return record;
}

/* If the program freed a block by a call that we do not see, a smaller one may have its address by now. */
static struct kept_block **find_intact(void *block)
{
    struct kept_block **place = find(block);
    if (*place && real.knows_sizes && real.malloc_usable_size(block) < (*place)->size) {
        forget(place);
        return NULL;
    }
    return *place ? place : NULL;
}

bool kept_free(void *block)
{
    if (LIKELY(!may_be_kept(block)))
        return false;
    kept_lock();
    struct kept_block **place = find_intact(block);
    if (place) {
        (*place)->next = freed[(*place)->site];
        freed[(*place)->site] = *place;
    }
    kept_unlock();
    return place;
}

bool kept_resize(void *block, size_t size)
{
    if (LIKELY(!may_be_kept(block)))
        return false;
    kept_lock();
    struct kept_block **place = find_intact(block);
    bool fits = place && size && size <= (*place)->size;
    if (place && !fits)
        forget(place);
    kept_unlock();
    return fits;
}

void kept_lock(void)
{
    pthread_mutex_lock(&lock);
}

void kept_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
