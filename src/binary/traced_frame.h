/* A function's variables, evaluated on the tracer's made-up values. */
#ifndef BINARY_TRACED_FRAME_H
#define BINARY_TRACED_FRAME_H

#include "binary/decode/routine.h"
#include "binary/tracer.h"
#include "binary/variables.h"

/* Zeroed but for the first two members at the start. */
struct traced_frame {
    struct binary *binary;
    struct routine *routine;
    struct origins origins;

    /* Before the instruction that was last entered. */
    struct tracer *tracer;
    struct scopes scopes;
    struct thread_state state;
    struct activation activation;
    local_list locals;
    pointer_list pointers;
};

/* Starts `tracer` at `ip`, on a made-up stack. */
void traced_frame_start(struct traced_frame *frame, struct tracer *tracer, uint64_t ip);
void traced_frame_enter(struct traced_frame *frame, struct tracer *tracer, uint64_t ip);
void traced_frame_free(struct traced_frame *frame);

/* The type of the pointer that lies at a made-up address; NULL if it is not known. */
const struct type *traced_pointer_at(struct traced_frame *frame, uint64_t address);

#endif
