/* Two threads update counters. The argument picks how the counters share cache lines. */
#include "workload.h"

struct stats {
    long hits;
    long misses;
};
struct padded_stats {
    _Alignas(128) long hits;
    _Alignas(128) long misses;
};

static _Alignas(128) struct stats stats;
static struct padded_stats padded_stats;
static _Alignas(128) long total;
static _Alignas(128) volatile long constants[8] = {1, 2, 3, 4, 5, 6, 7, 8};
static long *counter[2];

static NOINLINE void *count(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    long *mine = counter[(long)which];
    for (long i = scaled(40000000); i > 0; i--)
        __atomic_fetch_add(mine, 1, __ATOMIC_RELAXED);
    return NULL;
}

static NOINLINE void *read_constants(void *which)
{
    pin_to_nth_cpu((int)(long)which);
    long sum = 0;
    for (long i = scaled(1000000000); i > 0; i--)
        sum += constants[(long)which * 4 + (i & 3)];
    return (void *)sum;
}

static NOINLINE long *new_slots(void)
{
    return memset(aligned_alloc(64, 64), 0, 64);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "false";
    if (!strcmp(mode, "false") || !strcmp(mode, "phases")) {
        counter[0] = &stats.hits, counter[1] = &stats.misses;
    } else if (!strcmp(mode, "heap")) {
        counter[0] = new_slots(), counter[1] = counter[0] + 1;
    } else if (!strcmp(mode, "true")) {
        counter[0] = counter[1] = &total;
    } else if (!strcmp(mode, "padded")) {
        counter[0] = &padded_stats.hits, counter[1] = &padded_stats.misses;
    } else if (!strcmp(mode, "readonly")) {
        run_two_threads(read_constants, read_constants);
        return 0;
    } else {
        fprintf(stderr, "usage: sharing false|heap|true|padded|readonly|phases\n");
        return 2;
    }
    if (!strcmp(mode, "phases")) {
        for (long which = 0; which < 2; which++) {
            pthread_t thread;
            pthread_create(&thread, NULL, count, (void *)which);
            pthread_join(thread, NULL);
        }
    } else {
        run_two_threads(count, count);
    }
    printf("%ld %ld\n", *counter[0], *counter[1]);
    return 0;
}
