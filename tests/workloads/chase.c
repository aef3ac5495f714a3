/* Walks a shuffled linked list. The load overwrites its own base register: mov (%rax),%rax. */
#include "workload.h"

struct node {
    long payload[3];
    struct node *next;
    long spare[4];
};
enum { NODES = 1 << 20 };

static NOINLINE struct node *new_node(void)
{
    return calloc(1, sizeof(struct node));
}

static NOINLINE struct node *build_ring(void)
{
    struct node **order = malloc(NODES * sizeof *order);
    uint64_t state = 7;
    for (long i = 0; i < NODES; i++)
        order[i] = new_node();
    for (long i = NODES - 1; i > 0; i--) {
        long j = (long)(next_random(&state) % (uint64_t)(i + 1));
        struct node *held = order[i];
        order[i] = order[j], order[j] = held;
    }
    for (long i = 0; i < NODES; i++)
        order[i]->next = order[(i + 1) % NODES];
    struct node *first = order[0];
    free(order);
    return first;
}

static NOINLINE struct node *walk(struct node *at, long steps)
{
    while (steps--)
        at = at->next;
    return at;
}

int main(void)
{
    return walk(build_ring(), scaled(15000000)) == NULL;
}
