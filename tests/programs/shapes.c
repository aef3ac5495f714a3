/* Reads fields of awkward types, and walks memory in ways that mislead a simple analysis. */
#include "common.h"

#include <sys/mman.h>

enum { COUNT = 1 << 19 };
#define EACH 0.15

struct point {
    long x, y;
};
struct shape {
    char tag;
    struct point corners[4];
    union {
        int small;
        double large;
    } area;
    char spare[112];
    unsigned kind : 4, visible : 1;
    char more[63];
    struct point centre;
};
static struct shape shapes[COUNT / 4];

static NOINLINE uint64_t read_fields(void)
{
    uint64_t state = 1;
    FOR_SECONDS(2 * EACH)
    {
        for (int i = 0; i < 5000; i++) {
            state += shapes[next_random(&state) % (COUNT / 4)].corners[i & 3].y;
            state += shapes[next_random(&state) % (COUNT / 4)].area.small;
            state += shapes[next_random(&state) % (COUNT / 4)].kind;
            state += shapes[next_random(&state) % (COUNT / 4)].centre.x;
        }
    }
    return state;
}

static NOINLINE uint64_t *new_mostly_cold(void)
{
    return memset(malloc(1 << 30), 1, 32 << 20);
}

static NOINLINE long *new_summed(void)
{
    return memset(malloc(COUNT * 64), 1, COUNT * 64);
}

static NOINLINE long sum(const long *values, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total += values[i];
    return total;
}

struct tree {
    long key;
    struct tree *child[2];
    char payload[40];
};

static NOINLINE struct tree *new_tree(long low, long high)
{
    if (low >= high)
        return NULL;
    struct tree *tree = malloc(sizeof *tree);
    tree->key = (low + high) / 2;
    tree->child[0] = new_tree(low, tree->key);
    tree->child[1] = new_tree(tree->key + 1, high);
    return tree;
}

static NOINLINE long search(const struct tree *tree, long key)
{
    long depth = 0;
    for (; tree && tree->key != key; depth++)
        tree = tree->child[key > tree->key];
    return depth;
}

int main(void)
{
    memset(shapes, 1, sizeof shapes);
    volatile uint64_t result = read_fields();
    result = probe(new_mostly_cold() + 4096, 2048, 2 * EACH);
    long *volatile values = new_summed();
    FOR_SECONDS(EACH)
    result += sum(values, COUNT * 8);
    struct tree *tree = new_tree(0, COUNT);
    uint64_t state = 1;
    FOR_SECONDS(2 * EACH)
    for (int i = 0; i < 1000; i++)
        result += search(tree, next_random(&state) % COUNT);
    return 0;
}
