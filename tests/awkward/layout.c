/* Prints where its blocks lie, as threads come and go. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *nothing(void *unused)
{
    return unused;
}

int main(void)
{
    char *first = malloc(8);
    for (int round = 0; round < 3; round++) {
        pthread_t threads[12]; /* more stacks than libc keeps for reuse */
        for (int i = 0; i < 12; i++) {
            pthread_create(&threads[i], NULL, nothing, NULL);
            printf("%td ", (char *)malloc(i % 2 ? 8 : 272) - first);
        }
        for (int i = 0; i < 12; i++)
            pthread_join(threads[i], NULL);
    }
    printf("%lu\n", (unsigned long)first % 4096);
    return 0;
}
