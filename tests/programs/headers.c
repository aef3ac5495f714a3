/* As in an interpreter, each table is allocated and linked as a header that all objects begin with. */
#include <stdlib.h>

#define NOINLINE __attribute__((noinline, noclone))

enum { COUNT = 1 << 14 };

struct header {
    struct header *next;
    long tag;
};

struct table {
    struct header *next;
    long tag;
    char slots[360];
    long count;
};

static struct header *all[COUNT];

static NOINLINE struct header *new_object(size_t size)
{
    return calloc(1, size);
}
static NOINLINE long is_last(const struct header *object)
{
    return !object->next;
}
static NOINLINE long count_of(const struct table *table)
{
    return table->count;
}

int main(void)
{
    for (long i = 0; i < COUNT; i++)
        all[i] = new_object(sizeof(struct table));
    unsigned long x = 1;
    for (long n = 0; n < 3000000; n++) {
        x = (x + is_last(all[x >> 50])) * 6364136223846793005ul + 1;
        x = (x + count_of((struct table *)all[x >> 50])) * 6364136223846793005ul + 1;
    }
    return x == 1;
}
