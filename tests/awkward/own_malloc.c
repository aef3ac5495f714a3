/* An allocator to link into an executable. It never reuses memory, so blocks are zeroed. */
#include <stddef.h>
#include <string.h>

static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size)
{
    size_t start = __atomic_fetch_add(&used, (size | 15) + 1, __ATOMIC_RELAXED);
    return start + size < sizeof pool / 2 ? pool + start : NULL;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    return moved && block ? memmove(moved, block, size) : moved;
}

void free(void *block)
{
    (void)block;
}
