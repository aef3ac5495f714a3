/* A few steps that compute a value from a sample, on a small stack. */
#ifndef BINARY_DECODE_RECIPE_H
#define BINARY_DECODE_RECIPE_H

#include "base/arena.h"
#include "binary/decode/symbolic.h"

enum step_kind {
    STEP_PUSH,         /* the operand */
    STEP_ADD_REGISTER, /* this and the next three add their value times the operand to the top */
    STEP_ADD_BIAS,
    STEP_ADD_THREAD_POINTER,
    STEP_ADD_POPPED,
    STEP_EXTEND, /* to `detail` bits; signed if the operand is set */
    STEP_READ,   /* `detail` bits of the copied stack */
    STEP_OPERATE,
};

struct recipe_step {
    uint8_t kind, detail;
    uint64_t operand;
};

struct recipe {
    const struct recipe_step *steps;
    uint8_t count; /* 0 if there is no way */
};

enum recipe_result { RECIPE_FAILED, RECIPE_DONE, RECIPE_THREAD_RELATIVE };

/* `sum` must consist of sampled atoms. The recipe is empty if it would be long, or memory runs out. */
struct recipe recipe_compile(const struct symbolic *machine, const struct sum *sum, struct arena *arena);
/* Fails if the state lacks a register or stack slot that is needed. */
enum recipe_result recipe_run(struct recipe recipe, const struct thread_state *state, uint64_t bias,
                              uint64_t *value);

#endif
