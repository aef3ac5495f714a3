/* All that can be worked out about one instruction address before there is a sample. */
#ifndef BINARY_DECODE_PLAN_H
#define BINARY_DECODE_PLAN_H

#include "binary/decode/recipe.h"
#include "binary/decode/routine.h"

/* A part of a lost address that may be the pointer it started from. */
struct pointer_part {
    struct recipe value;
    bool absolute;  /* a constant, which is an address only in a program that was not relocated */
    bool ambiguous; /* what was lost may have been the pointer instead */
};

/* The low `bits` of the value are 0. */
struct constraint {
    struct recipe value;
    uint8_t bits;
};

/* What holds for every thread that came one way. */
struct evidence {
    bool branches, taken;
    uint16_t condition;
    uint8_t flag_bits;
    struct recipe flag_left, flag_right; /* a comparison; or with only the first, a result */
    const struct constraint *constraints;
    uint8_t constraint_count;
};

/* One instruction that may have been the last to run. */
struct predecessor {
    struct access access; /* without its address */
    struct recipe address;
    const struct pointer_part *parts;
    uint8_t part_count;
    bool string;
    const struct evidence *evidence; /* NULL when it has no rivals */
};

struct stall_plan {
    uint32_t key;
    uint32_t count; /* 0 if the instruction cannot be established */
    const struct predecessor *candidates;
    bool on_repeat; /* a repeated string instruction begins here */
};

/* The instructions that can have run just before the one at `at`, and that one itself. They last until the
 * next call. NULL when out of memory. */
const struct stall_plan *plan_before(struct routine *routine, uint32_t at);
const struct stall_plan *plan_at(struct routine *routine, uint32_t at);

/* Fills in `unroll_count` and `unroll_spacing`. `machine` is scratch space. */
void find_unrolling(const struct routine *routine, uint32_t at, struct symbolic *machine,
                    struct access *access);

#endif
