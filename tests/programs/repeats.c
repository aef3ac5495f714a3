/* repeats JOB COUNT: does one thing so many times, to show whether the recorder's cost grows faster than
 * that. */
#include "common.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, WORDS = 1 << 16 };

static void *map_pages(size_t count)
{
    return mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void hold_mappings(long count)
{
    void **pages = calloc((size_t)count, sizeof *pages);
    for (long i = 0; i < count; i++)
        pages[i] = map_pages(1);
    for (long i = 0; i < count; i++)
        munmap(pages[i], PAGE);
    free(pages);
}

static void *use_own_stack(void *unused)
{
    uint64_t own[512] = {0};
    probe(own, 512, 0.0001);
    return unused;
}

static void do_once(const char *job, long turn)
{
    pthread_t thread;
    if (!strcmp(job, "remaps"))
        munmap(map_pages((size_t)turn + 1), ((size_t)turn + 1) * PAGE);
    else if (!strcmp(job, "dlopens"))
        dlclose(dlopen("libresolv.so.2", RTLD_NOW));
    else if (!strcmp(job, "threads") && pthread_create(&thread, NULL, use_own_stack, NULL) == 0)
        pthread_join(thread, NULL);
    else if (!strcmp(job, "execs") && fork() == 0)
        _exit(execlp("true", "true", NULL));
    wait(NULL);
}

static NOINLINE uint64_t *new_table(void)
{
    return memset(malloc(WORDS * sizeof(uint64_t)), 1, WORDS * sizeof(uint64_t));
}

int main(int argc, char **argv)
{
    long count = argc > 2 ? atol(argv[2]) : 0;
    if (count && !strcmp(argv[1], "mappings"))
        hold_mappings(count);
    else
        for (long turn = 0; turn < count; turn++)
            do_once(argv[1], turn);
    return probe(new_table(), WORDS, 0.1) == 0;
}
