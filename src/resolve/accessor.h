/* Who touched an address, and how. */
#ifndef RESOLVE_ACCESSOR_H
#define RESOLVE_ACCESSOR_H

#include "process/processes.h"

/* What is learnt of instructions is kept by this. */
struct instruction_key {
    const struct binary *binary;
    uint64_t address;
};

struct accessor {
    struct thread *thread;
    struct linked_address ip;         /* where `state` was taken */
    const struct thread_state *state; /* may be NULL */
    uint64_t time;
    int64_t displacement; /* the constant part of the instruction's address */
    uint64_t instruction; /* where that is in the process; 0 if it is not known */
    bool base_only;       /* the address is only the pointer that the instruction started from */
    enum activity activity;
    bool probed; /* it stands for no time */
};

#endif
