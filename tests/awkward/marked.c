/* Spends equal times on two halves of one block, the second inside a marked phase and under its own name. */
#include "awkward.h"

#include <stallmap/marks.h>

enum { WORDS = 1 << 21 };

static uint64_t probe(const uint64_t *words, uint64_t state)
{
    FOR_MILLISECONDS(150)
    {
        for (int i = 0; i < 20000; i++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            state += words[(state >> 33) % WORDS];
        }
    }
    return state;
}

int main(void)
{
    uint64_t *words = memset(malloc(2 * WORDS * sizeof *words), 1, 2 * WORDS * sizeof *words);
    errno = 0;
    stallmap_name_arena(words + WORDS, WORDS * sizeof *words, "request pool");
    printf("errno %d\n", errno);
    uint64_t state = probe(words, 1);
#ifdef PHASE
    stallmap_phase_begin();
#endif
    state = probe(words + WORDS, state);
#ifdef PHASE
    stallmap_phase_end();
    state = probe(words, state);
#endif
    return state ? 3 : 0;
}
