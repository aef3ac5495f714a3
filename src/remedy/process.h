/* What the parts of the remedy library share. It runs inside other people's programs, so it uses libc alone,
 * keeps no descriptor and leaves errno alone. */
#ifndef REMEDY_PROCESS_H
#define REMEDY_PROCESS_H

#include "preload/preload.h"
#include "remedy/plan.h"

#include <stdatomic.h>
#include <sys/types.h>

#pragma GCC visibility push(hidden)

/* The definitions that ours stand in front of. */
struct real_functions {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    size_t (*malloc_usable_size)(void *);
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    int (*munmap)(void *, size_t);
    long (*syscall)(long, ...);
    bool knows_sizes; /* malloc_usable_size is the allocator's own */
};

extern struct real_functions real;
extern struct remedy_plan *plan; /* NULL until it is mapped, or if there is none */

/* Fills `real` if need be. False for a call that the lookup itself makes, which libc can do without. */
bool find_real_functions(void);

/* Threads are numbered as they first ask. */
uint32_t thread_number(void);

/* Threads seldom share a tally, so this does without a locked instruction. */
#define TALLY(counter)                                                                                       \
    ({                                                                                                       \
        _Atomic uint64_t *counter_ = &plan->outcome.tallies[thread_number() % PLAN_TALLIES].counter;         \
        atomic_store_explicit(counter_, *counter_ + 1, memory_order_relaxed);                                \
    })

void raise_to(_Atomic uint64_t *most, uint64_t value);
/* Calls `take` with each line of a file in /proc, cut short if it is long. */
void read_lines(const char *path, void (*take)(const char *line, void *context), void *context);

#pragma GCC visibility pop

#endif
