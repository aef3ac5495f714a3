/* A callback every so many events, on the thread that caused them. See docs/counting.md. */
#ifndef STALLMAP_OVERFLOW_H
#define STALLMAP_OVERFLOW_H

#include <stallmap/counters.h>

struct stallmap_overflow {
    size_t struct_size;
    struct stallmap_counters *counters;
    size_t index; /* of the event that overflowed */
    const char *name;
    uintptr_t program_counter; /* where the thread was interrupted: at or after the cause */
    void *machine_context;     /* the signal's ucontext_t */
};

/* Runs in a signal handler. It may pause, resume and stop, and may read if the code that it interrupts is
 * not itself reading or resetting. Events that have a callback stand still while one runs. */
typedef void stallmap_overflow_callback(const struct stallmap_overflow *overflow, void *context);

/* Calls `callback` after every `period` events; a period of 0 makes the event a plain counter again. The
 * counters must be stopped and must count the calling thread alone. All their counts return to zero. Close
 * them on that thread too, or once it has ended. */
STALLMAP_API int stallmap_overflow_set(struct stallmap_counters *counters, size_t index, uint64_t period,
                                       stallmap_overflow_callback *callback, void *context,
                                       struct stallmap_error *error);

/* Holds the events that have a callback where they are. Plain counters go on. */
STALLMAP_API int stallmap_overflow_pause(struct stallmap_counters *counters, struct stallmap_error *error);
STALLMAP_API int stallmap_overflow_resume(struct stallmap_counters *counters, struct stallmap_error *error);

/* The real-time signal that carries overflows, for programs that set signal masks. The first use takes one
 * that has no handler, for good. -EBUSY if there is none. */
STALLMAP_API int stallmap_overflow_signal(void);

#endif
