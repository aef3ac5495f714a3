/* One reserved range of addresses is cut into slabs. A slab belongs to one pool, and a pool to one site and
 * one shard of the threads. A block goes back to its own pool, whichever thread frees it. */
#include "remedy/pools.h"

#include <pthread.h>
#include <sys/mman.h>

enum { GRANULE = 16, SLAB_SIZE = 256 << 10, SHARDS = 64 };
#define MOST_RESERVED (UINT64_C(256) << 30)

struct site_pool {
    pthread_mutex_t *lock;
    uintptr_t unused, end;                           /* of its newest slab */
    void *freed[LARGEST_POOLED_BLOCK / GRANULE + 1]; /* by size; each block points to the next */
};

/* Begins each slab. */
struct slab {
    struct site_pool *pool;
    _Atomic uint64_t last_granules[SLAB_SIZE / GRANULE / 64]; /* a bit for the end of each block */
    _Alignas(128) struct site_pool own_pool;                  /* in use in a pool's first slab */
};

static struct shard {
    _Alignas(128) pthread_mutex_t lock;
    struct site_pool *pools[PLAN_SITES];
} shards[SHARDS];

_Atomic uintptr_t pools_start;
_Atomic size_t pools_size;
static _Atomic size_t pools_used;

static void reserve_addresses(void)
{
    for (size_t size = MOST_RESERVED; size >= 64 * SLAB_SIZE; size /= 2) {
        char *start = real.mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED)
            continue;
        /* Under a limit on addresses, most of what is left stays the program's. */
        size_t taken = size == MOST_RESERVED ? size : size / 4;
        if (taken < size)
            real.munmap(start + taken, size - taken);
        pools_start = roundup((uintptr_t)start, (uintptr_t)SLAB_SIZE);
        pools_size = taken - SLAB_SIZE;
        return;
    }
}

/* Gives the pool a new slab, and creates the pool if it is NULL. */
static OUT_OF_LINE bool add_slab(struct site_pool **pool, pthread_mutex_t *lock)
{
    KEEP_ERRNO;
    static pthread_once_t reserved = PTHREAD_ONCE_INIT;
    pthread_once(&reserved, reserve_addresses);
    size_t offset = atomic_fetch_add(&pools_used, SLAB_SIZE);
    struct slab *slab = (struct slab *)(pools_start + offset);
    if (offset >= pools_size || mprotect(slab, SLAB_SIZE, PROT_READ | PROT_WRITE) != 0)
        return false;
    if (!*pool) {
        *pool = &slab->own_pool;
        (*pool)->lock = lock;
    }
    slab->pool = *pool;
    (*pool)->unused = (uintptr_t)(slab + 1);
    (*pool)->end = (uintptr_t)slab + SLAB_SIZE;
    return true;
}

static struct slab *slab_of(const void *block)
{
    return (struct slab *)((uintptr_t)block / SLAB_SIZE * SLAB_SIZE);
}

static uintptr_t aligned_up(uintptr_t number, size_t alignment)
{
    return (number + alignment - 1) & -alignment;
}

static void *take_freed(struct site_pool *pool, size_t size, size_t alignment)
{
    void *block = pool ? pool->freed[size / GRANULE] : NULL;
    if (!block || (uintptr_t)block & (alignment - 1))
        return NULL;
    pool->freed[size / GRANULE] = *(void **)block;
    TALLY(reused);
    return block;
}

static void *take_unused(struct site_pool **pool, pthread_mutex_t *lock, size_t size, size_t alignment)
{
    if ((!*pool || aligned_up((*pool)->unused, alignment) + size > (*pool)->end) && !add_slab(pool, lock))
        return NULL;
    void *block = (void *)aligned_up((*pool)->unused, alignment);
    (*pool)->unused = (uintptr_t)block + size;
    size_t last = ((*pool)->unused - GRANULE) % SLAB_SIZE / GRANULE;
    _Atomic uint64_t *word = &slab_of(block)->last_granules[last / 64];
    atomic_store_explicit(word, *word | UINT64_C(1) << last % 64, memory_order_relaxed);
    return block;
}

void *pool_allocate(const struct plan_site *site, size_t size, size_t alignment)
{
    if (size > LARGEST_POOLED_BLOCK || alignment > LARGEST_POOLED_BLOCK)
        return NULL;
    alignment = MAX(alignment, site->remedies & REMEDY_SEPARATE ? plan->line_size : GRANULE);
    size = aligned_up(MAX(size, 1), alignment);
    struct shard *shard = &shards[thread_number() % SHARDS];
    struct site_pool **pool = &shard->pools[site - plan->sites];
    pthread_mutex_lock(&shard->lock);
    void *block = take_freed(*pool, size, alignment);
    if (!block)
        block = take_unused(pool, &shard->lock, size, alignment);
    pthread_mutex_unlock(&shard->lock);
    if (block)
        TALLY(changed);
    return block;
}

size_t pooled_size(const void *block)
{
    const _Atomic uint64_t *words = slab_of(block)->last_granules;
    size_t first = (uintptr_t)block % SLAB_SIZE / GRANULE, at = first;
    uint64_t bits;
    while (!(bits = words[at / 64] >> at % 64))
        at += 64 - at % 64;
    return (at + (size_t)__builtin_ctzll(bits) + 1 - first) * GRANULE;
}

void pool_free(void *block)
{
    struct site_pool *pool = slab_of(block)->pool;
    void **freed = &pool->freed[pooled_size(block) / GRANULE];
    pthread_mutex_lock(pool->lock);
    *(void **)block = *freed;
    *freed = block;
    pthread_mutex_unlock(pool->lock);
}

void pools_lock(void)
{
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_lock(&shards[i].lock);
}

void pools_unlock(void)
{
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_unlock(&shards[i].lock);
}
