/* Allocates a block that is only returned, one that is kept, and a pool's chunk of a fixed size. */
#include <stdlib.h>

char *volatile kept;

__attribute__((noinline)) char *pass_on(size_t size)
{
    char *block = malloc(size);
    *block = 1;
    return block;
}

__attribute__((noinline)) void keep(size_t size)
{
    kept = malloc(size);
}

__attribute__((noinline)) void grow_pool(void)
{
    size_t size = 65536;
    kept = malloc(size);
}

int main(int count, char **words)
{
    (void)words;
    kept = pass_on((size_t)count);
    keep((size_t)count);
    grow_pool();
    return 0;
}
