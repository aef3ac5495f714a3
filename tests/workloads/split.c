/* One function reads three objects in turn and times itself: the printed shares are the truth. */
#include "workload.h"
#include <sys/mman.h>

enum { WORDS = 1 << 24 };
static uint64_t global_table[WORDS];

static NOINLINE uint64_t *new_heap_table(void)
{
    return memset(malloc(WORDS * 8), 1, WORDS * 8);
}

static NOINLINE uint64_t *new_mapped_table(void)
{
    void *table = mmap(NULL, WORDS * 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(table, 2, WORDS * 8);
}

static NOINLINE uint64_t probe(const uint64_t *table, long count, uint64_t state)
{
    while (count--)
        state += table[next_random(&state) & (WORDS - 1)];
    return state;
}

int main(void)
{
    const char *names[] = {"new_heap_table", "global_table", "new_mapped_table"};
    const uint64_t *tables[] = {new_heap_table(), memset(global_table, 3, sizeof global_table),
                                new_mapped_table()};
    const long probes[] = {60000, 30000, 10000};
    double spent[3] = {0}, all = 0;
    uint64_t state = 1;
    for (long round = scaled(100); round > 0; round--) {
        for (int t = 0; t < 3; t++) {
            double start = thread_seconds();
            state = probe(tables[t], probes[t], state);
            spent[t] += thread_seconds() - start;
        }
    }
    for (int t = 0; t < 3; t++)
        all += spent[t];
    for (int t = 0; t < 3; t++)
        printf("%s %.3f\n", names[t], spent[t] / all);
    return state == 0;
}
