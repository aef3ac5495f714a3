/* A library with a table of its own, and an allocation wrapper that ends in a jump. */
#include <stdlib.h>

#ifndef TABLE
#define TABLE plugin_table
#endif

static unsigned long TABLE[1 << 20];

unsigned long *plugin_data(void)
{
    return TABLE;
}

void *plugin_new(size_t size)
{
    return malloc(size);
}
