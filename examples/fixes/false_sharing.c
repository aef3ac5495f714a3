/* Two threads count lines and words. Their counters share a cache line unless FIXED is defined. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#ifdef FIXED
#define OWN_LINE _Alignas(64)
#else
#define OWN_LINE
#endif

static _Alignas(64) struct totals {
    OWN_LINE atomic_long lines;
    OWN_LINE atomic_long words;
} totals;

static void *count(void *counter)
{
    for (long i = 0; i < 50000000; i++)
        atomic_fetch_add_explicit((atomic_long *)counter, 1, memory_order_relaxed);
    return NULL;
}

int main(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, count, &totals.words) != 0)
        return 1;
    count(&totals.lines);
    pthread_join(other, NULL);
    printf("%ld %ld\n", totals.lines, totals.words);
    return 0;
}
