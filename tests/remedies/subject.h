/* A subject finds out for itself whether a remedy reached its blocks, and sleeps if not. So `try` has a gain
 * to find that no noise can hide, and finds it only if the remedy does what it says. */
#ifndef TESTS_REMEDIES_SUBJECT_H
#define TESTS_REMEDIES_SUBJECT_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noclone))

static inline void sleep_unless(bool remedied)
{
    if (!remedied)
        usleep(80000);
}

/* Gives the profiled run samples in the block. Other runs have a plan, and need not wait. */
static NOINLINE void heat(void *block)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 12; !getenv("STALLMAP_PLAN") && clock() < end;)
        for (int i = 0; i < 20000; i++)
            __atomic_fetch_add((long *)block, 1, __ATOMIC_SEQ_CST);
}

#endif
