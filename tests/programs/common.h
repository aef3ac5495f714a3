/* For programs whose answers are known by construction. */
#ifndef TESTS_PROGRAMS_COMMON_H
#define TESTS_PROGRAMS_COMMON_H

#include "../workloads/workload.h"

/* Repeats the statement that follows for this much of the thread's CPU time, however fast the machine is. */
#define FOR_SECONDS(seconds) for (double until = thread_seconds() + (seconds); thread_seconds() < until;)

static NOINLINE __attribute__((unused)) uint64_t probe(const volatile uint64_t *table, uint64_t words,
                                                       double seconds)
{
    uint64_t state = 1;
    FOR_SECONDS(seconds)
    for (int i = 0; i < 20000; i++) {
        const volatile uint64_t *word = &table[next_random(&state) & (words - 1)];
        state += *word;
        /* The address outlives the load, so that a short run is named even if no breakpoint comes in time. */
        __asm__ volatile("" : : "r"(word));
    }
    return state;
}

#endif
