/* A hot table that realloc has grown, which moves it without an event from the kernel. With -DOWN_CALL it
 * comes from mimalloc's own function. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef OWN_CALL
void *mi_realloc(void *, size_t);
#define realloc mi_realloc
#endif

struct row {
    long value;
    char rest[248];
};

int main(void)
{
    unsigned long sum = 0;
    struct row *rows = NULL;
    for (size_t count = 1024; count <= 1 << 17; count *= 2) {
        rows = realloc(rows, count * sizeof *rows);
        memset(rows, 1, count * sizeof *rows);
    }
    for (unsigned x = 1; clock() < CLOCKS_PER_SEC;)
        for (int i = 0; i < 100000; i++, x = x * 1664525 + 1013904223 + (sum & 1))
            sum += rows[x >> 15].value;
    return sum == 1;
}
