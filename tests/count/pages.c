/* pages N...: starts one thread for each N, named "toucher N", which touches N fresh pages. With "wait"
 * first, the threads say so once they exist and begin when stdin ends. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_barrier_t step;

static void *touch(void *count)
{
    char name[16];
    snprintf(name, sizeof name, "toucher %s", (const char *)count);
    pthread_setname_np(pthread_self(), name);
    size_t page = (size_t)getpagesize(), size = strtoul(count, NULL, 10) * page;
    volatile char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    for (size_t at = 0; at < size; at += page)
        pages[at] = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    int first = 1 + (argc > 1 && strcmp(argv[1], "wait") == 0);
    pthread_barrier_init(&step, NULL, (unsigned)(argc - first + 1));
    for (int i = first; i < argc; i++)
        pthread_create(&threads[i], NULL, touch, argv[i]);
    pthread_barrier_wait(&step);
    if (first > 1 && puts("ready") > 0 && fflush(stdout) == 0)
        getchar();
    pthread_barrier_wait(&step);
    for (int i = first; i < argc; i++)
        pthread_join(threads[i], NULL);
}
