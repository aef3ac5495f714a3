/* One self-overwriting load alternates between a huge ring and a tiny one. The time belongs to the huge one.
 */
#include "workload.h"

static inline __attribute__((always_inline)) void **ring_of(long cells)
{
    void **ring = malloc((size_t)cells * sizeof *ring);
    for (long i = 0, at = 0; i < cells; i++) {
        long next = (at * 1664525 + 1013904223) & (cells - 1);
        ring[at] = &ring[next];
        at = next;
    }
    return ring;
}

static NOINLINE void **new_huge_ring(void)
{
    return ring_of(1 << 23);
}
static NOINLINE void **new_tiny_ring(void)
{
    return ring_of(1 << 9);
}

static NOINLINE void **step(void **at)
{
#ifdef __x86_64__
    __asm__ volatile("mov (%0), %0" : "+r"(at) : : "memory");
    return at;
#else
    return *at;
#endif
}

int main(void)
{
    void **huge = new_huge_ring(), **tiny = new_tiny_ring();
    for (long i = scaled(15000000); i > 0; i--)
        huge = step(huge), tiny = step(tiny);
    return huge == tiny;
}
