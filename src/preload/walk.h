/* Steps up the calling thread's stack, a frame at a time. It has no state, and the remedy library uses it
 * too. */
#ifndef PRELOAD_WALK_H
#define PRELOAD_WALK_H

#include "preload/cfi.h"
#include "preload/preload.h"

/* The arguments that describe the caller of the function in which this stands. */
#define CALLER                                                                                               \
    (uintptr_t) __builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),                               \
        *(const uintptr_t *)__builtin_frame_address(0)

struct walk {
    uintptr_t return_address, sp, fp;
};

INLINE uintptr_t without_signature(uintptr_t return_address)
{
#ifdef __aarch64__
    register uintptr_t link_register __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link_register)); /* xpaclri */
    return link_register;
#else
    return return_address;
#endif
}

/* The address of the frame, or 0 if the frame pointer cannot be right. */
INLINE uintptr_t frame_of(const struct step *step, const struct walk *walk)
{
    if (LIKELY(step->base == BASE_SP))
        return walk->sp + step->offset;
    bool plausible = step->base == BASE_FP && (intptr_t)(walk->fp - walk->sp) >= 0 && walk->fp % 8 == 0;
    return plausible ? walk->fp + step->offset : 0;
}

INLINE void step_out(struct walk *walk, const struct step *step, uintptr_t frame)
{
    walk->return_address = without_signature(((const uintptr_t *)frame)[step->return_at]);
    if (step->fp_at)
        walk->fp = ((const uintptr_t *)frame)[step->fp_at];
    walk->sp = frame;
}

#endif
