/* A scratch block comes and goes among blocks that stay, and that later take its place. Only `mix` uses it.
 */
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum { ROUNDS = 8 << 20, KEPT_EVERY = 64, KEPT_BYTES = 240, SCRATCH_WORDS = 160, WORDS_USED = 24 };

static char *volatile last_kept;

static NOINLINE void new_kept(void)
{
    last_kept = malloc(KEPT_BYTES);
}

static NOINLINE void mix(volatile long *scratch)
{
    scratch[0] = 1;
    for (size_t i = 1; i < WORDS_USED; i++)
        scratch[i] = scratch[i - 1] * 3;
}

static NOINLINE void use_scratch(void)
{
    long *scratch = malloc(SCRATCH_WORDS * sizeof *scratch);
    if (scratch)
        mix(scratch);
    free(scratch);
}

int main(void)
{
    for (long round = 0; round < ROUNDS; round++) {
        if (round % KEPT_EVERY == 0)
            new_kept();
        use_scratch();
    }
    return 0;
}
