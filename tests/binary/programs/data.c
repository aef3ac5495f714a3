/* Variables of many kinds. It prints where the compiler put their fields, then stops for the probe in turn.
 */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define STOP(first, second) __asm__ volatile("int3; nop" : : "a"(first), "d"(second) : "memory")

struct link {
    struct link *next, *previous;
};
struct item {
    struct link link;
    long key, value[5];
};
struct cell {
    double mass, charge, spin;
};
typedef struct {
    short low, high;
} range;
struct record {
    char tag;
    range ranges[3][2];
    union {
        float real;
        unsigned long whole;
    };
    unsigned ready : 1, level : 9;
    long wide : 40;
    const char **names;
    enum { RED, GREEN } colour;
};
struct hidden;

struct record records[4] = {{.tag = 1}};
__thread struct cell own_cell;
__thread int own_number = 3;
struct hidden *new_hidden(void);

APART long *counter(void)
{
    static long calls[2];
    return calls;
}

APART void with_local(void)
{
    struct cell local = {1, 2, 3};
    STOP(&local.charge, 0);
}

APART double with_cell(struct cell *cell, void *block, size_t size)
{
    STOP(block, size);
    return cell->mass;
}

APART void *with_link(struct link *link, void *block, size_t size)
{
    STOP(block, size);
    return link->next;
}

APART long with_item(struct item *item, size_t size)
{
    long *key = &item->key;
    STOP(item, size);
    return *key + item->value[1];
}

APART long with_field(long *field, char *block, size_t size)
{
    STOP(block, size);
    return *field;
}

APART void *with_hidden(struct hidden *hidden)
{
    STOP(hidden, 40);
    return hidden;
}

int main(int count, char **words)
{
    if (count > 1)
        return printf("%zu %zu %zu %zu %zu %s\n", sizeof(struct record), offsetof(struct record, ranges),
                      offsetof(struct record, whole), offsetof(struct record, names),
                      offsetof(struct record, colour), words[1]) < 0;
    volatile size_t many = 100;
    struct cell *volatile cells = calloc(many, sizeof *cells);
    struct item *volatile items = calloc(many, sizeof *items);
    STOP(&own_cell, counter());
    with_local();
    volatile double mass = with_cell(cells + 7, cells, many * sizeof *cells);
    void *volatile kept = with_link(&items->link, items, sizeof *items);
    kept = with_link(&items[3].link, items, many * sizeof *items);
    many += with_item(items, sizeof *items);
    many += with_field(&items[2].key, (char *)items, many * sizeof *items);
    kept = with_hidden(new_hidden());
    return mass + records[count].tag + !kept;
}
