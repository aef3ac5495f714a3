/* The tracker's unwinder: turns the calling thread's stack into the id of a call chain. */
#ifndef PRELOAD_CHAIN_H
#define PRELOAD_CHAIN_H

#include "preload/walk.h"

/* All 0 if unknown. */
struct stack_bounds {
    uintptr_t start, size;
    uintptr_t frames_end; /* beyond it are only the frames with which libc starts every thread */
};

/* Takes CALLER. Ids are below 2^CHAIN_BITS; 0 means that there was no room even for the first call. */
uint32_t chain_of(uintptr_t return_address, uintptr_t sp, uintptr_t fp, const struct stack_bounds *stack);

/* A chain's outermost call, and the chain of those inside it, which has a lower id. */
uintptr_t chain_return_address(uint32_t chain);
uint32_t chain_inner(uint32_t chain);

/* Call when a library has been unloaded, since other code may come to its addresses. */
void chain_distrust_code(void);

#endif
