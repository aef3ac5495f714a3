/* Tells from a sample's calls what its thread was busy with. */
#ifndef RESOLVE_ACTIVITY_H
#define RESOLVE_ACTIVITY_H

#include "resolve/unwind.h"

/* Remembers the part that each instruction's function plays. */
struct activities {
    struct table known;
};

struct activities activities_start(void);
void activities_free(struct activities *activities);

enum activity user_activity(struct activities *activities, const struct process *process,
                            const struct backtrace *backtrace);

struct kernel_work {
    enum activity activity;
    uint64_t address, size; /* the memory that a system call was given; the size is 0 if there is none */
};

/* A signal that falls due in the kernel arrives when that returns. Whether this one did. */
bool returns_from_kernel(struct linked_address ip, const struct thread_state *state);
/* `state` and `backtrace` are from where the thread entered the kernel. */
struct kernel_work kernel_activity(struct activities *activities, const struct process *process,
                                   const struct backtrace *backtrace, const struct thread_state *state);

#endif
