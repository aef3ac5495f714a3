/* What the tracker keeps for the process and for each thread. */
#ifndef PRELOAD_STATE_H
#define PRELOAD_STATE_H

#include "preload/chain.h"

enum thread_mode {
    MODE_NEW,      /* the tracker has not met this thread yet */
    MODE_TRACKING, /* allocations are followed */
    MODE_PASSING,  /* inside the allocator already, or nobody listens */
    MODE_PRIVATE,  /* libc is working for us, and gets the private heap */
    MODE_CREATING, /* inside pthread_create */
};

struct tracked_thread {
    enum thread_mode mode;
    uint32_t pid, tid; /* under which it was last announced */
    uint32_t ring;     /* 1 more than the index; 0 until it has one */
    struct block_selector *selector;
    struct stack_bounds stack;
    uint64_t forked_at;
    /* For the signal method. */
    _Atomic int *timer;
    void *signal_stack;
};

extern __thread struct tracked_thread self HIDDEN __attribute__((tls_model("initial-exec")));
/* What a thread returns to after a call: MODE_TRACKING for as long as new blocks are followed. */
extern _Atomic enum thread_mode resting_mode HIDDEN;

#endif
