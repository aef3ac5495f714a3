/* One helper reads one table for two callers. Prints the first caller's true share of their CPU time. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noclone))

enum { LENGTH = 1 << 22 };

static uint64_t table[LENGTH], seed = 1;
static volatile uint64_t sink;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static NOINLINE uint64_t helper(long count)
{
    uint64_t sum = 0, state = seed;
    while (count--)
        sum += table[(state = state * 6364136223846793005u + 1) >> 42];
    seed = state;
    return sum;
}

static NOINLINE void often(void)
{
    sink += helper(9000000);
}

static NOINLINE void seldom(void)
{
    sink += helper(3000000);
}

int main(void)
{
    double first = 0, both = 0;
    memset(table, 1, sizeof table);
    while (both < 1.5) {
        double start = cpu_seconds();
        often();
        first += cpu_seconds() - start;
        seldom();
        both += cpu_seconds() - start;
    }
    printf("%f\n", first / both);
}
