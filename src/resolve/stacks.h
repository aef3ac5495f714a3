/* Gives call stacks their ids. Each call is defined once for each way of reaching it. */
#ifndef RESOLVE_STACKS_H
#define RESOLVE_STACKS_H

#include "resolve/codes.h"

/* For the calls from `first` outwards, without those in the tracker; 0 if there are none. `known` is zeroed
 * at first. */
uint32_t stack_id(struct table *known, struct codes *codes, struct process *process,
                  const struct backtrace *backtrace, size_t first);

#endif
