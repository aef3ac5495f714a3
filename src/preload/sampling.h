/* The signal method: each thread has a timer on its CPU time, and the handler reports its registers. */
#ifndef PRELOAD_SAMPLING_H
#define PRELOAD_SAMPLING_H

#include "preload/channel.h"
#include "preload/preload.h"

/* glibc keeps this signal for pthread_cancel, so it lets no program catch, ignore or block it. */
#define SAMPLE_SIGNAL 32
#define SAMPLE_SIGNAL_BIT (UINT64_C(1) << (SAMPLE_SIGNAL - 1))

void sampling_start_process(void);
/* Also for the one thread of a forked child, which has lost its timer. */
void sampling_start_thread(void);
void sampling_unblock(void);

/* From context.c, which knows the processors. */
uintptr_t context_instruction(const ucontext_t *context);
/* Leaves `known` at 0 where the time was spent in a system call. */
void context_capture(const ucontext_t *context, struct sample_detail *sample);
void context_keep_interruption(ucontext_t *context);

#endif
