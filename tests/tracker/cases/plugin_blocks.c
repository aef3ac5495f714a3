/* With -DLIB, a plugin that allocates its own nodes. The host loads it with RTLD_DEEPBIND, or with dlmopen if
 * there is a second argument, after freeing blocks of the same size. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

enum { COUNT = 100000 };

#ifdef LIB
static struct node {
    char before[128];
    long score;
    char after[120];
} * nodes[COUNT];

long work(void)
{
    unsigned long sum = 0;
    for (int i = 0; i < COUNT; i++) {
        nodes[i] = malloc(sizeof(struct node));
        nodes[i]->score = 2;
    }
    for (unsigned i = 0, x = 1; i < 4000000; i++, x = x * 1664525 + 1013904223 + (sum & 1))
        sum += nodes[(x >> 8) % COUNT]->score;
    return sum;
}
#else
static void *volatile tickets[COUNT];

int main(int count, char **arguments)
{
    for (int i = 0; i < COUNT; i++)
        tickets[i] = malloc(256);
    void *plugin = count > 2 ? dlmopen(LM_ID_NEWLM, arguments[1], RTLD_NOW)
                             : dlopen(arguments[1], RTLD_NOW | RTLD_DEEPBIND);
    for (int i = 0; i < COUNT - 1; i++)
        free(tickets[i]);
    return ((long (*)(void))dlsym(plugin, "work"))() == 1;
}
#endif
