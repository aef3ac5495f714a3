/* faults COUNT: takes that many page faults, in two threads, on the pages of a 256 MiB table. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, BATCH = 256, PAGES_EACH = 32768 };

static long count_each;

static void *touch(void *table)
{
    for (long done = 0; done < count_each; done += BATCH) {
        volatile char *batch = (char *)table + done % PAGES_EACH * PAGE;
        for (long page = 0; page < BATCH; page++)
            (void)batch[page * PAGE + page % 64 * 64];
        madvise((void *)batch, (size_t)BATCH * PAGE, MADV_DONTNEED);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t half = (size_t)PAGES_EACH * PAGE;
    char *table = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || table == MAP_FAILED)
        return 1;
    madvise(table, 2 * half, MADV_NOHUGEPAGE);
    count_each = atol(argv[1]) / 2;
    pthread_t other;
    if (pthread_create(&other, NULL, touch, table + half) != 0)
        return 1;
    touch(table);
    return pthread_join(other, NULL);
}
