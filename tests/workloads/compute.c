/* A chain of divisions beside a load that always hits L1: memory is not this program's problem. */
#include "workload.h"

static volatile uint64_t divisors[8] = {3, 5, 7, 11, 13, 17, 19, 23};

static NOINLINE uint64_t mix(long count)
{
    uint64_t value = 1;
    while (count--)
        value = (value * 0x9E3779B97F4A7C15ULL + 1) / divisors[count & 7];
    return value;
}

int main(void)
{
    return mix(scaled(60000000)) == 0;
}
