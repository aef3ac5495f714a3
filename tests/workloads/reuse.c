/* Two allocation sites own the same addresses in turn. The printed shares are the truth. */
#include "workload.h"
#include <malloc.h>

enum { WORDS = 1 << 22 };

static NOINLINE uint64_t *new_request(void)
{
    return memset(malloc(WORDS * 8), 1, WORDS * 8);
}
static NOINLINE uint64_t *new_response(void)
{
    return memset(malloc(WORDS * 8), 2, WORDS * 8);
}

static NOINLINE uint64_t probe(const uint64_t *table, long count, uint64_t state)
{
    while (count--)
        state += table[next_random(&state) & (WORDS - 1)];
    return state;
}

int main(void)
{
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    double spent[2] = {0};
    uint64_t state = 1;
    for (int round = 0; round < 40; round++) {
        int is_response = round & 1;
        double start = thread_seconds();
        uint64_t *buffer = is_response ? new_response() : new_request();
        state = probe(buffer, scaled(is_response ? 200000 : 800000), state);
        free(buffer);
        spent[is_response] += thread_seconds() - start;
    }
    printf("new_request %.3f\nnew_response %.3f\n", spent[0] / (spent[0] + spent[1]),
           spent[1] / (spent[0] + spent[1]));
    return state == 0;
}
