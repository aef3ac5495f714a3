/* Two tables come through the same eight wrappers, none of which has an allocator's name. A third array is
 * copied by a function, and by an OpenMP region, that end in a jump to memcpy. */
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline, noclone))
#define WRAPPER(name, inner)                                                                                 \
    static NOINLINE void *name(size_t size)                                                                  \
    {                                                                                                        \
        return memset(inner(size), 1, size);                                                                 \
    }

enum { COUNT = 1 << 21 };

WRAPPER(obtain, malloc)
WRAPPER(get, obtain)
WRAPPER(take, get)
WRAPPER(fetch, take)
WRAPPER(claim, fetch)
WRAPPER(acquire, claim)
WRAPPER(reserve, acquire)
WRAPPER(grab, reserve)

long from[COUNT], to[COUNT];

static NOINLINE long *load_prices(void)
{
    return memset(grab(sizeof from), 2, 8);
}
static NOINLINE long *load_stock(void)
{
    return memset(grab(sizeof from), 3, 8);
}
static NOINLINE void copy(size_t size)
{
    memcpy(to, from, size);
}

static NOINLINE void copy_in_parallel(void)
{
#pragma omp parallel for num_threads(2)
    for (long i = 0; i < COUNT; i++)
        to[i] = from[i];
}

int main(void)
{
    long *prices = load_prices(), *stock = load_stock();
    unsigned long x = 1;
    for (long n = 0; n < 600000; n++) {
        x = (x + prices[x >> 43]) * 6364136223846793005ul + 1;
        x = (x + stock[x >> 43]) * 6364136223846793005ul + 1;
    }
    for (int round = 0; round < 60; round++) {
        copy(sizeof from);
        copy_in_parallel();
    }
    return x == 1;
}
