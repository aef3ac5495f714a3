/* subject read|fault|sleep NAME: until stdin ends, a thread named "worker" reads a global table, or takes
 * page faults. The process calls itself NAME, and prints where that code and the table are. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORDS = 1 << 22, BYTES = 1 << 22 };

static struct slot {
    uint64_t word;
} global_table[WORDS];
static volatile uint64_t sink;

__attribute__((noinline)) static uint64_t read_table(uint64_t state)
{
    for (int i = 0; i < 100000; i++) {
        state = state * 6364136223846793005u + 1;
        state += global_table[state >> 42].word;
    }
    return state;
}

__attribute__((noinline)) static uint64_t take_faults(uint64_t state)
{
    volatile char *pages = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, BYTES, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < BYTES; at += 4096)
        pages[at] = 1;
    return state + (uint64_t)munmap((void *)pages, BYTES);
}

static void *work(void *mode)
{
    pthread_setname_np(pthread_self(), "worker");
    for (;;)
        sink = strcmp(mode, "read") == 0 ? read_table(sink) : take_faults(sink);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t worker;
    if (argc != 3)
        return 2;
    memset(global_table, 1, sizeof global_table);
    pthread_setname_np(pthread_self(), argv[2]);
    if (strcmp(argv[1], "sleep") != 0)
        pthread_create(&worker, NULL, work, argv[1]);
    printf("%ju %ju\n", (uintmax_t)(uintptr_t)read_table, (uintmax_t)(uintptr_t)global_table);
    fflush(stdout);
    return getchar() != EOF;
}
