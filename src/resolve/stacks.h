/* Gives call stacks their ids. Each call is defined once for each way of reaching it. */
#ifndef RESOLVE_STACKS_H
#define RESOLVE_STACKS_H

#include "resolve/codes.h"

struct stacks {
    struct codes *codes;
    struct table calls;
};

struct stacks stacks_start(struct codes *codes);
void stacks_free(struct stacks *stacks);

/* For the calls from `first` outwards, without those in the tracker; 0 if there are none. */
uint32_t stack_id(struct stacks *stacks, struct process *process, const struct backtrace *backtrace,
                  size_t first);

#endif
