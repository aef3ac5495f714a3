/* Forks while another thread holds the loader's lock, as it does during a C++ throw on an old glibc. The
 * child has the lock held for good, and only allocates. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t barrier;

static int hold_lock(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return 1;
}

static void *enter_loader(void *unused)
{
    dl_iterate_phdr(hold_lock, NULL);
    return unused;
}

__attribute__((noinline)) static int child_table(void)
{
    enum { SIZE = 32 << 20 };
    volatile char *table = calloc(SIZE, 1);
    unsigned at = 1;
    for (int i = 0; table && i < 5000000; i++)
        table[(at = at * 1664525 + 1013904223) % SIZE]++;
    return !table;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, enter_loader, NULL);
    pthread_barrier_wait(&barrier);
    if (fork() == 0) {
        alarm(10);
        _exit(child_table());
    }
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    int status;
    return wait(&status) < 0 || status != 0;
}
