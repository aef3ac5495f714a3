/* Runs on the first CPU and reads one table bound to node 0 and one bound to node 1. */
#include "workload.h"
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { WORDS = 1 << 22 };

static inline __attribute__((always_inline)) uint64_t *table_on(int node)
{
    unsigned long mask = 1UL << node;
    void *table = mmap(NULL, WORDS * 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (syscall(SYS_mbind, table, WORDS * 8, MPOL_BIND, &mask, 64, 0) != 0) {
        perror("mbind (this workload needs two NUMA nodes)");
        exit(2);
    }
    return memset(table, 1, WORDS * 8);
}

static NOINLINE uint64_t *new_local_table(void)
{
    return table_on(0);
}
static NOINLINE uint64_t *new_remote_table(void)
{
    return table_on(1);
}

static NOINLINE uint64_t probe(const uint64_t *table, long count, uint64_t state)
{
    while (count--)
        state += table[next_random(&state) & (WORDS - 1)];
    return state;
}

int main(void)
{
    pin_to_nth_cpu(0);
    const uint64_t *local = new_local_table(), *remote = new_remote_table();
    uint64_t state = 1;
    for (long round = scaled(100); round > 0; round--)
        state = probe(remote, 150000, probe(local, 50000, state));
    return state == 0;
}
