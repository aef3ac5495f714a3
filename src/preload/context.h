/* Reads the interrupted thread's state from a signal context. */
#ifndef PRELOAD_CONTEXT_H
#define PRELOAD_CONTEXT_H

#include "preload/channel.h"

#include <signal.h>

/* glibc keeps this signal for pthread_cancel, so it lets no program catch, ignore or block it. */
#define SAMPLE_SIGNAL 32
#define SAMPLE_SIGNAL_BIT (UINT64_C(1) << (SAMPLE_SIGNAL - 1))

uintptr_t context_instruction(const ucontext_t *context);
/* Leaves `known` at 0 where the time was spent in a system call. */
void context_capture(const ucontext_t *context, struct sample_detail *sample);
void context_keep_interruption(ucontext_t *context);

#endif
