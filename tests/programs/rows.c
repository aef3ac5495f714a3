/* Picks a random 256-byte row of a 128 MiB table and reads its first cells, by a load that overwrites its
 * index. Consecutive addresses look like a sweep of one line. */
#include <stdlib.h>
#include <string.h>

enum { ROWS = 1 << 19, CELLS = 64, CELLS_READ = 32 };

int main(void)
{
    int *table = malloc(sizeof(int[ROWS][CELLS]));
    memset(table, 1, sizeof(int[ROWS][CELLS]));
    unsigned long x = 1, sum = 0;
    for (long n = 0; n < 3000000; n++) {
        x = x * 6364136223846793005ul + 1442695040888963407ul + sum;
        for (unsigned long k = 0; k < CELLS_READ; k++) {
            unsigned long cell = (x >> 45) * CELLS + k;
            __asm__ volatile("jmp 1f\n1: movslq (%1,%0,4),%0" : "+r"(cell) : "r"(table) : "memory");
            sum += cell;
        }
    }
    return sum == 1;
}
