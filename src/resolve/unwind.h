/* Walks up a thread's stack, as far as the copy of it reaches. */
#ifndef RESOLVE_UNWIND_H
#define RESOLVE_UNWIND_H

#include "process/process.h"

/* A function that is running, with its registers as far as they are known. */
struct stack_frame {
    struct code_address code; /* where it stopped; in a caller, an address within the call */
    struct linked_address linked;
    struct thread_state state;
    bool outermost; /* set by a step that finds the stack's true end */
};

/* `state` may be NULL. */
struct stack_frame unwind_start(const struct process *process, uint64_t ip, const struct thread_state *state);
/* Moves to the caller. False where the stack or what is known of it ends. */
bool unwind_step(const struct process *process, struct stack_frame *frame);

enum { BACKTRACE_MAX = 256 };

struct backtrace {
    struct code_address calls[BACKTRACE_MAX]; /* the instruction itself, then the calls that led to it */
    size_t count;
    bool cut; /* there are more, which cannot be known */
};

void unwind_all(const struct process *process, uint64_t ip, const struct thread_state *state,
                struct backtrace *backtrace);
/* For another tool's sample: its call chain, and then what its copy of the user stack gives. */
void unwind_imported(const struct process *process, const struct event *event, struct backtrace *backtrace);

#endif
