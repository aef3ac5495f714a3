/* With -DLIB, a library whose thread-local table is hot. The host loads it with dlopen. */
#include <dlfcn.h>
#include <string.h>

#ifdef LIB
__thread _Alignas(ALIGNMENT) struct slot {
    char before[248];
    long hits;
} cache[1 << 17];

long work(void)
{
    unsigned long sum = 0;
    memset(cache, 1, sizeof cache);
    __asm__ volatile("" ::: "memory");
    for (unsigned i = 0, x = 1; i < 3000000; i++, x = x * 1664525 + 1013904223 + (sum & 1))
        sum += cache[x >> 15].hits;
    return sum;
}
#else
int main(int count, char **arguments)
{
    return count < 2 || ((long (*)(void))dlsym(dlopen(arguments[1], RTLD_NOW), "work"))() == 1;
}
#endif
