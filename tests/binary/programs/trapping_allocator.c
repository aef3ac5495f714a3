/* An allocator that stops for the probe at each call. */
#include <stddef.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

#define TRAPPING(call)                                                                                       \
    ({                                                                                                       \
        __asm__ volatile("int3");                                                                            \
        call;                                                                                                \
    })

void *malloc(size_t size)
{
    return TRAPPING(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return TRAPPING(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return TRAPPING(__libc_realloc(block, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return TRAPPING(__libc_memalign(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    return !(*block = TRAPPING(__libc_memalign(alignment, size)));
}

/* operator new and operator new[] */
void *_Znwm(size_t size)
{
    return TRAPPING(__libc_malloc(size));
}

void *_Znam(size_t size)
{
    return TRAPPING(__libc_malloc(size));
}
