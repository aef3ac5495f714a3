/* regress PERCENT: reads three tables, the first with that part of its usual work. */
#include "../tests/workloads/workload.h"

enum { WORDS = 1 << 15 };

static volatile uint64_t sink;

static NOINLINE void read_table(const uint64_t *table, long count)
{
    static uint64_t state = 1;
    uint64_t sum = 0;
    while (count--)
        sum += table[(next_random(&state) + sum) % WORDS];
    sink = sum;
}

int main(int argc, char **argv)
{
    const uint64_t *first = memset(malloc(WORDS * sizeof *first), 1, WORDS * sizeof *first);
    const uint64_t *second = memset(malloc(WORDS * sizeof *second), 2, WORDS * sizeof *second);
    const uint64_t *third = memset(malloc(WORDS * sizeof *third), 3, WORDS * sizeof *third);
    for (int round = 0; round < 100; round++) {
        read_table(first, 10000 * (argc > 1 ? atol(argv[1]) : 100));
        read_table(second, 1000000);
        read_table(third, 500000);
    }
}
