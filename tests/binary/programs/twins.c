/* Pairs of functions that compile alike, so that a linker or gcc keeps one of each. */
#include <stdlib.h>
#include <string.h>

#ifndef LINKAGE
#define LINKAGE __attribute__((noinline))
#endif

enum { COUNT = 1 << 17, STEPS = 3000000 };

struct apple {
    char colour[128];
    long weight;
    char origin[120];
};

struct invoice {
    char memo[128];
    long total;
    char address[120];
};

LINKAGE long sum_apples(struct apple *apples)
{
    long sum = 0;
    for (unsigned i = 0, x = 1; i < STEPS; i++, x = x * 1664525 + 1013904223 + (sum & 1))
        sum += apples[x >> 15].weight;
    return sum;
}

LINKAGE long sum_invoices(struct invoice *invoices)
{
    long sum = 0;
    for (unsigned i = 0, x = 1; i < STEPS; i++, x = x * 1664525 + 1013904223 + (sum & 1))
        sum += invoices[x >> 15].total;
    return sum;
}

LINKAGE struct apple *new_apples(void)
{
    struct apple *made = malloc(COUNT * sizeof *made);
    memset(made, 1, COUNT * sizeof *made);
    return made;
}

LINKAGE struct invoice *new_invoices(void)
{
    struct invoice *made = malloc(COUNT * sizeof *made);
    memset(made, 1, COUNT * sizeof *made);
    return made;
}

/* A second name that the program gives to one function is no merger. */
long count_words(const char *text)
{
    return text[0] + text[1];
}
long words_in(const char *text) __attribute__((alias("count_words")));

int main(int argc, char **argv)
{
    if (argc > 5)
        return sum_apples(new_apples()) == words_in(argv[0]);
    struct invoice *invoices = new_invoices();
    return sum_invoices(invoices) == 1;
}
