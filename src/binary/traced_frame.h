/* A function's variables, evaluated on the tracer's symbolic values. */
#ifndef BINARY_TRACED_FRAME_H
#define BINARY_TRACED_FRAME_H

#include "binary/tracer.h"
#include "binary/variables.h"

/* Zeroed but for the first two members at the start. */
struct traced_frame {
    struct binary *binary;
    const struct routine *routine;
    struct table terms;
    bool has_frame_pointer;

    /* Before the instruction that was last entered. */
    const struct tracer *tracer;
    struct scopes scopes;
    struct thread_state state;
    struct activation activation;
    local_list locals;
    pointer_list pointers;
};

/* Positions are offsets into the routine. The caller frees the tracer's stores. */
void traced_frame_start(struct traced_frame *frame, struct tracer *tracer, uint32_t at);
/* False if the instruction is not understood. */
bool traced_frame_step(struct traced_frame *frame, struct tracer *tracer, uint32_t at);
/* Evaluates the variables as they are before the instruction. */
void traced_frame_enter(struct traced_frame *frame, const struct tracer *tracer, uint32_t at);
void traced_frame_free(struct traced_frame *frame);

bool is_on_stack(const struct traced_frame *frame, uint64_t address);
/* The type of the pointer that lies at a symbolic address; NULL if it is not known. */
const struct type *traced_pointer_at(struct traced_frame *frame, uint64_t address);

#endif
