/* Turns the calling thread's stack into the id of a call chain, reporting links that are new. */
#ifndef PRELOAD_CHAIN_H
#define PRELOAD_CHAIN_H

#include "preload/preload.h"

/* The arguments that describe the caller of the function in which this stands. */
#define CALLER                                                                                               \
    (uintptr_t) __builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),                               \
        *(const uintptr_t *)__builtin_frame_address(0)

/* 0 if not even the first link could be had. */
uint32_t chain_of(uintptr_t return_address, uintptr_t sp, uintptr_t fp);

/* Other code may be loaded where a library was, and its calls must get links of their own. */
void chain_forget_unloaded(void);

#endif
