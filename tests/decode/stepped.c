/* A little of everything that compilers and the C library do with memory, for single-stepping. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 48 };

struct node {
    struct node *next;
    int32_t key;
    int16_t weights[5];
};

struct record {
    long words[40];
};

static struct node nodes[COUNT], *buckets[8];
static uint8_t grid[COUNT][7];
static __thread long per_thread[8];
static long shared;
volatile long sink;

static int by_key(const void *a, const void *b)
{
    return ((const struct node *)a)->key - ((const struct node *)b)->key;
}

__attribute__((noinline)) static long hash(struct node *items, int count)
{
    long found = 0;
    for (int i = 0; i < count; i++) {
        struct node **bucket = &buckets[(uint32_t)items[i].key * 2654435761u >> 29];
        for (struct node *node = *bucket; node; node = node->next)
            found += node->key < items[i].key ? node->weights[i % 5] : grid[i][node->key % 7];
        items[i].next = *bucket;
        *bucket = &items[i];
    }
    return found + labs(strtol("17", NULL, 10));
}

__attribute__((noinline)) static void interpret(const uint8_t *code, long *cells, unsigned count)
{
    for (unsigned at = 0; at < count; at++) {
        switch (code[at] % 7) {
        case 0:
            cells[at & 7] += cells[code[at] & 7];
            break;
        case 1:
            per_thread[at & 7]++;
            break;
        case 2:
            __atomic_fetch_add(&shared, at, __ATOMIC_RELAXED);
            break;
        case 3:
            cells[1] = __atomic_exchange_n(&shared, cells[2], __ATOMIC_RELAXED) & 0xffff;
            break;
        case 4:
            cells[3] = (long)((long double)cells[4] / 3);
            break;
        case 5:
            cells[code[at] >> 5] ^= per_thread[code[code[at] % count] & 7];
            break;
        default:
            sink = cells[at % 3];
        }
    }
}

__attribute__((noinline)) static void strings(struct record *records)
{
    static char text[3][5000];
    for (size_t size = 3; size < sizeof *text; size *= 11) {
        memset(text[0], 'a', size);
        memcpy(text[1] + 1, text[0], size);
        memmove(text[0] + 2, text[0], size / 2);
        sink = (long)strlen(text[0]) + memcmp(text[0], text[1] + 1, size) + !strchr(text[0], 'b');
    }
    sink = snprintf(text[2], 80, "%s %ld %g", "text", sink, 1.5);
    records[0] = records[1];
}

int main(void)
{
    uint8_t code[COUNT];
    long cells[8] = {0};
    static struct record records[2];
    raise(SIGSTOP);
    for (uint32_t i = 0, seed = 1; i < COUNT; i++) {
        seed = seed * 1103515245 + 12345;
        nodes[i].key = (int32_t)(seed >> 20);
        code[i] = (uint8_t)(seed >> 12);
    }
    qsort(nodes, COUNT / 4, sizeof *nodes, by_key);
    sink = hash(nodes, COUNT);
    interpret(code, cells, COUNT);
    strings(records);
    return 0;
}
