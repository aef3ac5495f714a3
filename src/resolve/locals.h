/* Finds the local variable at an address on a stack: in the running function, in one of its callers, or in
 * the frames of the stack's owner while that waits for other threads. */
#ifndef RESOLVE_LOCALS_H
#define RESOLVE_LOCALS_H

#include "resolve/accessor.h"

/* A stretch of time that a thread spent blocked in one call. */
struct wait {
    uint64_t identity, since, until;
    uint64_t ip, stack_pointer; /* 0 while it runs */
    struct variable found;      /* the local that other threads last used */
    uint32_t tid, failures;
};

/* A cache that points into binaries. A zeroed one is empty. */
struct locals {
    struct wait waits[64];
};

bool find_local(struct locals *locals, const struct accessor *accessor, const struct thread *owner,
                uint64_t address, struct variable *local);

#endif
