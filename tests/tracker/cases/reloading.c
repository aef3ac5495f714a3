/* With -DLIB, a plugin with 100 allocation sites. The host loads it 3,000 times, which is more calls than the
 * tracker has room for, and then works on a table. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef LIB
#define TEN(x) x x x x x x x x x x
void work(void)
{
    void *volatile block;
    TEN(TEN(block = malloc(4000); free(block);))
}
#else
static __attribute__((noinline)) long *make_table(void)
{
    long *volatile table = calloc(1 << 16, sizeof *table);
    return table;
}

int main(int count, char **arguments)
{
    for (int i = 0; count > 1 && i < 3000; i++) {
        void *plugin = dlopen(arguments[1], RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "work"))();
        dlclose(plugin);
    }
    volatile long *table = make_table();
    for (unsigned long i = 0, x = 1; i < 100000000; i++)
        table[(x = x * 6364136223846793005UL + 1) >> 48]++;
    return 0;
}
#endif
