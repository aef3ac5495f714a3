/* subject MODE [ON-REMEDY]: see subject.h. */
#define _GNU_SOURCE
#include "subject.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { SMALL = 24, LARGE = 100000, HUGE = 8 << 20, HANDED_OVER = 500 };

static __thread void *volatile obtained;

/* One site for the whole malloc family: a site ends where its call chain recurses, unless that is in a
 * wrapper that returns the block. */
static NOINLINE int obtain(void *function, size_t first, size_t second, size_t third, int depth)
{
    volatile int result = depth ? obtain(function, first, second, third, depth - 1) : 0;
    if (!depth)
        obtained = ((void *(*)(size_t, size_t, size_t))function)(first, second, third);
    return result;
}

#define AT_SITE(function, first, second, third)                                                              \
    (obtain(function, (size_t)(first), second, third, 2), obtained)
#define MALLOC(size) AT_SITE(malloc, size, 0, 0)

static NOINLINE void *other_site(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

static bool holds(const char *block, char byte, size_t size)
{
    return !size || (*block == byte && memcmp(block, block + 1, size - 1) == 0);
}

static void check_resizing(size_t size)
{
    for (int from_site = 0; from_site < 2; from_site++) {
        char *block = memset(from_site ? MALLOC(size) : other_site(size), 7, size);
        char *neighbour = memset(MALLOC(size), 9, size);
        for (size_t grown = size + 1; grown < 40 * size + 9000; grown += grown / 2 + 1) {
            block = grown % 2 ? realloc(block, grown) : AT_SITE(realloc, block, grown, 0);
            assert(holds(block, 7, size) && malloc_usable_size(block) >= grown);
            memset(block, 7, malloc_usable_size(block));
        }
        assert(!AT_SITE(realloc, block, SIZE_MAX / 2, 0) && errno == ENOMEM);
        block = AT_SITE(realloc, block, size / 2 + 1, 0);
        assert(holds(block, 7, size / 2 + 1) && holds(neighbour, 9, size));
        assert(!AT_SITE(realloc, block, 0, 0));
        free(neighbour);
    }
}

static void check_family(size_t size)
{
    errno = EDOM;
    free(memset(MALLOC(size), 1, size));
    char *zeroed = AT_SITE(calloc, size, 1, 0);
    assert(holds(zeroed, 0, size) && (uintptr_t)zeroed % 16 == 0 && errno == EDOM);
    free(zeroed);
    assert(!AT_SITE(calloc, SIZE_MAX / 2 + 2, 2, 0));
    for (size_t alignment = 16; alignment <= 16384; alignment *= 4) {
        void *blocks[3] = {AT_SITE(memalign, alignment, size, 0)};
        blocks[1] = AT_SITE(aligned_alloc, alignment, size, 0);
        assert((int)(intptr_t)AT_SITE(posix_memalign, &blocks[2], alignment, size) == 0);
        for (int i = 0; i < 3; i++) {
            assert((uintptr_t)blocks[i] % alignment == 0 && malloc_usable_size(blocks[i]) >= size);
            free(memset(blocks[i], 1, size));
        }
    }
    assert((int)(intptr_t)AT_SITE(posix_memalign, &zeroed, 24, size) == EINVAL);
    check_resizing(size);
}

static void *_Atomic mailbox[HANDED_OVER];
static _Atomic bool forks_done;

/* Each thread frees what the other allocated. */
static void *exchange(void *size)
{
    for (int i = 0; i < 4 * HANDED_OVER || !forks_done; i++) {
        char *taken =
            __atomic_exchange_n(&mailbox[i % HANDED_OVER], memset(MALLOC(size), 3, SMALL), __ATOMIC_SEQ_CST);
        assert(!taken || holds(taken, 3, SMALL));
        free(taken);
    }
    return NULL;
}

static void check_threads_and_forks(size_t size)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, exchange, (void *)size);
    for (int i = 0, status; i < 2; i++) {
        if (!fork()) {
            for (int n = 0; n < HANDED_OVER; n++)
                free(mailbox[n]);
            check_family(size);
            _exit(0);
        }
        assert(wait(&status) > 0 && status == 0);
    }
    forks_done = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* The distance between two of the site's blocks, with another site's allocated in between. */
static ptrdiff_t spacing(void)
{
    char *first = MALLOC(SMALL);
    other_site(200);
    char *second = MALLOC(SMALL);
    heat(first);
    return second - first;
}

/* A freed block comes back to its site, and goes to no other. */
static bool comes_back(size_t size)
{
    void *first = MALLOC(size);
    heat(first);
    uintptr_t address = (uintptr_t)first;
    free(first);
    return (uintptr_t)other_site(size) != address && (uintptr_t)MALLOC(size) == address;
}

static bool wants_huge_pages(char *block)
{
    heat(memset(block, 1, HUGE));
    FILE *maps = fopen("/proc/self/smaps", "r");
    uintptr_t start, end, middle = (uintptr_t)block + HUGE / 2;
    bool inside = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
            inside = middle >= start && middle < end;
        if (inside && strncmp(line, "VmFlags:", 8) == 0)
            return strstr(line, " hg");
    }
    abort();
}

static NOINLINE char *map_table(void)
{
    char *volatile table = mmap(NULL, HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return table;
}

/* A kept mapping comes back with its pages, but zeroed and writable. One that was cut is not kept. */
static bool mapping_comes_back(void)
{
    unsigned char resident = 0;
    for (volatile int round = 0; round < 4; round++) {
        char *table = map_table();
        if (round == 1)
            mincore(table, 1, &resident);
        assert(table[0] == 0 && table[HUGE - 1] == 0);
        table[0] = table[HUGE - 1] = 1;
        if (round == 0)
            heat(table);
        mprotect(table, HUGE, PROT_READ);
        if (round == 2)
            munmap(table + HUGE / 2, HUGE / 2);
        munmap(table, HUGE);
    }
    return resident & 1;
}

static char global_table[HUGE];

static void misbehave(const char *how, bool remedied)
{
    if (strcmp(how, "status") == 0 && remedied)
        exit(4);
    if (strcmp(how, "crash") == 0 && remedied)
        raise(SIGKILL);
    if (strcmp(how, "answer") == 0 || strcmp(how, "timing") == 0)
        printf("process %d\nelapsed time %d\nanswer %d\n", getpid(), !remedied, *how == 'a' && remedied);
    char line[16];
    if (strcmp(how, "input") == 0)
        assert(fgets(line, sizeof line, stdin) && strcmp(line, "second\n") == 0 && getchar() == EOF);
    if (strcmp(how, "memory") == 0 && remedied)
        memset(other_site(4 * HUGE), 1, 4 * HUGE);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    bool remedied = false;
    if (strcmp(mode, "pool") == 0)
        remedied = spacing() == 32 && comes_back(SMALL);
    if (strcmp(mode, "separate") == 0)
        remedied = spacing() == 64 && (uintptr_t)MALLOC(1) % 64 == 0;
    if (strcmp(mode, "keep") == 0)
        remedied = comes_back(LARGE);
    if (strcmp(mode, "mapping") == 0)
        remedied = mapping_comes_back();
    if (strcmp(mode, "huge-pages") == 0)
        remedied =
            wants_huge_pages(MALLOC(HUGE)) & wants_huge_pages(map_table()) & wants_huge_pages(global_table);
    if (strcmp(mode, "allocator") == 0)
        remedied = malloc_usable_size(MALLOC(SMALL + 1)) == 32;
    if (strcmp(mode, "two") == 0) {
        char *first = other_site(SMALL), *second = other_site(SMALL);
        heat(first);
        sleep_unless(malloc_usable_size(first) == 64);
        remedied = comes_back(LARGE) && second;
    }
    if (argc > 2 && strcmp(argv[2], "contract") == 0 && getenv("STALLMAP_PLAN")) {
        size_t size = strcmp(mode, "keep") == 0 ? LARGE / 10 : SMALL;
        check_family(size);
        check_family(4096);
        check_threads_and_forks(size);
    }
    misbehave(argc > 2 ? argv[2] : "", remedied);
    sleep_unless(remedied);
}
