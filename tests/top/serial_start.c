/* One thread fills a table, and then a thread on each of two CPUs reads all of it until it is killed.
 */
#include "../workloads/workload.h"

#include <sys/mman.h>

enum { WORDS = 1 << 19 };

static uint64_t *table;
static cpu_set_t every_cpu;

static NOINLINE uint64_t *new_table(void)
{
    void *block =
        mmap(NULL, sizeof(uint64_t[WORDS]), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(block, sizeof(uint64_t[WORDS]), MADV_NOHUGEPAGE);
    return block;
}

static NOINLINE void fill_table(void)
{
    for (long i = 0; i < WORDS; i += 1024) {
        table[i] = 1;
        table[i + 512] = 2;
    }
}

static void *read_table(void *nth)
{
    sched_setaffinity(0, sizeof every_cpu, &every_cpu);
    pin_to_nth_cpu(nth != NULL);
    volatile const uint64_t *words = table;
    uint64_t state = 1;
    for (;;)
        state += words[next_random(&state) & (WORDS - 1)];
    return NULL;
}

int main(void)
{
    sched_getaffinity(0, sizeof every_cpu, &every_cpu);
    pin_to_nth_cpu(0);
    table = new_table();
    fill_table();
    run_two_threads(read_table, read_table);
    return 0;
}
