/* Inlined calls, and wrappers that end in a jump. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

volatile long sink;

APART void *inner(size_t size)
{
    return calloc(size, 2);
}
APART void *other(size_t size)
{
    return malloc(size + 1);
}
APART void *outer(size_t size)
{
    return inner(size + 3);
}
APART void *either(size_t size)
{
    return sink ? inner(size * 5) : other(size * 7);
}
void *(*volatile hook)(size_t);
APART void *hooked(size_t size)
{
    return hook ? hook(size) : inner(size + 11);
}
APART void *framed(size_t size)
{
    void *block = malloc(size);
    sink++;
    return block;
}
APART void *to_framed(size_t size)
{
    return framed(size + 9);
}

INLINED void leaf(char *bytes, size_t size)
{
    memset(bytes, 1, size); // leaf
    __asm__ volatile("int3");
}

INLINED void middle(size_t size)
{
    char bytes[64];
    leaf(bytes, size); // middle
    fputs(bytes + 64 - size, stderr);
}

static APART void top(size_t size, int unused)
{
    middle(size); // top
    sink += unused;
}

int main(int count, char **words)
{
    top(count, 4); // main
    sink = (long)outer(count);
    sink = (long)either(count);
    sink = (long)to_framed(count);
    sink = (long)hooked(count);
    return !words;
}
