/* Tells from a sample's calls what its thread was busy with. */
#ifndef RESOLVE_ACTIVITY_H
#define RESOLVE_ACTIVITY_H

#include "resolve/accessor.h"
#include "resolve/unwind.h"

struct work {
    enum activity activity;
    bool by_instruction; /* the time belongs to what the sampled instruction accessed */
    uint64_t address,
        size; /* or to the memory that a system call was given; the size is 0 if there is none */
};

/* In the kernel, the accessor and `backtrace` are from where the thread entered it. `cache` is zeroed at
 * first. */
struct work work_of_sample(struct table *cache, const struct accessor *accessor,
                           const struct stallmap_sample *taken, const struct backtrace *backtrace);

#endif
