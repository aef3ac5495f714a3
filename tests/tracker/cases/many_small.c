/* More small blocks than a budget allows: hot and cold ones of one size lie side by side, and one function
 * reads both, three times as often the hot ones. A third site is never read. */
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noipa))

enum { COUNT = 1 << 20 };

struct item {
    long key, value;
};

static struct item *hot[COUNT], *cold[COUNT], *unread[COUNT];

#define MAKER(name)                                                                                          \
    static NOINLINE struct item *name(void)                                                                  \
    {                                                                                                        \
        struct item *item = malloc(sizeof *item);                                                            \
        item->value = 2;                                                                                     \
        return item;                                                                                         \
    }
MAKER(new_hot)
MAKER(new_cold)
MAKER(new_unread)

static NOINLINE long value_of(const struct item *item)
{
    return item->value * 3;
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        hot[i] = new_hot();
        unread[i] = new_unread();
        cold[i] = new_cold();
    }
    unsigned long sum = 0;
    clock_t end = clock() + CLOCKS_PER_SEC;
    for (unsigned long i = 0, x = 1; i % 10000 || clock() < end;
         i++, x = x * 6364136223846793005UL + 1 + (sum & 1))
        sum += value_of((x >> 30 & 3 ? hot : cold)[x >> 44]);
    return sum == 1;
}
