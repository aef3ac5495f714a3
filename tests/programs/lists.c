/* One load that overwrites its address walks a long list and a short one in turn. With "woven", each list
 * has nodes from two sites, so that the next node says nothing about the one before. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

enum { LONG = 1 << 19, SHORT = 1 << 5, STEPS = 100000 };

struct node {
    long key;
    struct node *next;
    char payload[48];
};

static NOINLINE struct node *new_long_list(void)
{
    return calloc(LONG, sizeof(struct node));
}
static NOINLINE struct node *new_other_list(long count)
{
    return calloc(count, sizeof(struct node));
}

static void join(struct node *from, struct node *to, long count)
{
    for (long i = 0; i < count; i++)
        from[i].next = &to[(i * 1664525 + 1013904223) & (count - 1)];
}

static NOINLINE struct node *step(struct node *node)
{
    __asm__ volatile("mov 8(%0), %0" : "+D"(node) : : "memory");
    return node;
}

int main(int argc, char **argv)
{
    int woven = argc > 1 && strcmp(argv[1], "woven") == 0;
    struct node *first = new_long_list(), *second = new_other_list(woven ? LONG : SHORT);
    join(first, woven ? second : first, LONG);
    join(second, woven ? first : second, woven ? LONG : SHORT);
    second += woven;
    while (clock() < CLOCKS_PER_SEC * 5 / 4) {
        for (long i = 0; i < STEPS; i++) {
            first = step(first);
            second = step(second);
        }
    }
    return first == second;
}
