/* The program that `doctor --selftest` records. Its argument names a workload, which divides its own CPU time
 * among its data in known parts. profiles.c knows these names and parts. It is built apart from the library.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa)) /* gcc would merge the functions that look alike */
#endif

enum { WORDS = 1 << 21, NODES = 1 << 18, STEPS = 2000, ROUNDS = 30, MILLISECOND = 1000000 };

struct ring_node {
    uint64_t payload[3];
    struct ring_node *next;
    uint64_t spare[4];
};

static uint64_t global_table[WORDS];
static _Alignas(128) struct {
    long hits, misses;
} stats;

static int64_t cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

/* Also keeps the allocation from being a tail call. */
static inline __attribute__((always_inline)) void *checked(void *block)
{
    if (!block || block == MAP_FAILED)
        exit(1);
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

APART static uint64_t *new_heap_table(void)
{
    return checked(malloc(sizeof global_table));
}

APART static uint64_t *new_mapped_table(void)
{
    return checked(
        mmap(NULL, sizeof global_table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

APART static uint64_t *new_request(void)
{
    return checked(malloc(sizeof global_table));
}

APART static uint64_t *new_response(void)
{
    return checked(malloc(sizeof global_table));
}

APART static struct ring_node *new_nodes(void)
{
    return checked(malloc(NODES * sizeof(struct ring_node)));
}

APART static void probe(const volatile uint64_t *table, int milliseconds)
{
    static uint64_t state;
    uint64_t seed = state;
    for (int64_t end = cpu_time() + (int64_t)milliseconds * MILLISECOND; cpu_time() < end;)
        for (int i = 0; i < STEPS; i++)
            seed += table[next_random(&seed) % WORDS];
    state = seed;
}

static void split(void)
{
    uint64_t *heap = memset(new_heap_table(), 1, sizeof global_table),
             *mapped = memset(new_mapped_table(), 1, sizeof global_table);
    memset(global_table, 1, sizeof global_table);
    for (int round = 0; round < ROUNDS; round++) {
        probe(heap, 6);
        probe(global_table, 3);
        probe(mapped, 1);
    }
    free(heap);
}

/* Two sites own the same addresses in turn. */
static void reuse(void)
{
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    free(checked(memset(new_heap_table(), 1, sizeof global_table)));
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        uint64_t *block = turn % 2 ? new_response() : new_request();
        probe(block, turn % 2 ? 2 : 8);
        free(block);
    }
}

APART static struct ring_node *walk(struct ring_node *at)
{
    for (int i = 0; i < 10 * STEPS; i++)
        at = at->next;
    return at;
}

static void chase(void)
{
    struct ring_node *nodes = new_nodes(), *at = nodes;
    /* This generator visits every index once. */
    for (uint64_t i = 0; i < NODES; i++)
        nodes[i].next = &nodes[(i * 1664525 + 1013904223) % NODES];
    for (int64_t end = cpu_time() + (int64_t)ROUNDS * 10 * MILLISECOND; cpu_time() < end;)
        at = checked(walk(at));
    free(nodes);
}

APART static void *count(void *counter)
{
    for (int64_t end = cpu_time() + (int64_t)ROUNDS * 10 * MILLISECOND; cpu_time() < end;)
        for (int i = 0; i < 10 * STEPS; i++)
            __atomic_fetch_add((long *)counter, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void sharing(void)
{
    pthread_t other;
    if (pthread_create(&other, NULL, count, &stats.hits) != 0)
        exit(1);
    count(&stats.misses);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } workloads[] = {{"split", split}, {"reuse", reuse}, {"chase", chase}, {"sharing", sharing}};
    for (size_t i = 0; argc == 2 && i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(argv[1], workloads[i].name) == 0) {
            workloads[i].run();
            return 0;
        }
    }
    return 2;
}
