/* Reads from .eh_frame how to get from a call site's frame to its caller's. */
#ifndef PRELOAD_CFI_H
#define PRELOAD_CFI_H

#include <stdint.h>

enum frame_base {
    BASE_NONE, /* the outermost frame, or one that takes more than this to describe */
    BASE_SP,
    BASE_FP,
};

/* The frame's address (the CFA), which is the caller's stack pointer, is `base` + `offset`. Whatever the step
 * reads lies between the two. */
struct step {
    uint32_t offset;
    int16_t base; /* enum frame_base */
    /* Where these were saved, in words from the frame's address. An `fp_at` of 0 means it is unchanged. */
    int16_t return_at, fp_at;
};

struct step cfi_step(uintptr_t return_address);

#endif
