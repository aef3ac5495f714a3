/* Spends its time in one known way, which the first argument names. */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { WORDS = 1 << 15 };
volatile long in_threads[WORDS], in_main[WORDS];
static double thread_time, main_time;

static double cpu_time(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static NOINLINE double walk(volatile long *table, long count)
{
    double start = cpu_time(CLOCK_THREAD_CPUTIME_ID);
    for (unsigned long state = 1; count--;)
        table[(state = state * 6364136223846793005UL + 1) >> 49]++;
    return cpu_time(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void *serve(void *count)
{
    thread_time += walk(in_threads, *(long *)count);
    return NULL;
}

/* Half of the work is done by threads that live for 0.3 ms. Prints their part of it. */
static void short_threads(void)
{
    long count = (long)(0.3e-3 * 1e7 / walk(in_main, 10000000));
    while (thread_time + main_time < 1.6) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, &count);
        pthread_join(thread, NULL);
        main_time += walk(in_main, count);
    }
    printf("%f\n", thread_time / (thread_time + main_time));
}

static NOINLINE void descend(int depth, size_t frame_bytes)
{
    char *volatile frame = alloca(frame_bytes);
    if (depth > 1)
        descend(depth - 1, frame_bytes);
    while (depth == 1 && cpu_time(CLOCK_PROCESS_CPUTIME_ID) < 0.3)
        walk(in_main, 1000000);
    frame[0] = 0;
}

static NOINLINE void spin(void)
{
    for (long turn = 0; turn < 100000 && !in_main[0]; turn++)
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        __asm__ volatile("yield");
#endif
}

static NOINLINE void allocate(void)
{
    static void *blocks[WORDS];
    for (unsigned long i = 0, state = 1; i < 100000; i++) {
        state = state * 6364136223846793005UL + 1;
        free(blocks[state >> 49]);
        blocks[state >> 49] = malloc(16 + (state >> 20) % 2000);
    }
}

static NOINLINE char *new_buffer(size_t size)
{
    return memset(malloc(size), 1, size);
}

static NOINLINE void read_zeros(void)
{
    static char *buffer;
    buffer = buffer ? buffer : new_buffer(4 << 20);
    int fd = open("/dev/zero", O_RDONLY);
    if (read(fd, buffer, 4 << 20) < 0)
        exit(1);
    close(fd);
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "descend") == 0)
        descend((int)strtol(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    else if (argc == 2 && strcmp(argv[1], "short-threads") == 0)
        short_threads();
    else if (argc == 2)
        while (cpu_time(CLOCK_PROCESS_CPUTIME_ID) < 0.4)
            (strcmp(argv[1], "spin") == 0 ? spin : strcmp(argv[1], "read") == 0 ? read_zeros : allocate)();
    return 0;
}
