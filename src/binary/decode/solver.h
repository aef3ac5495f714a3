/* Expresses values from the middle of a symbolic run in what a sample at its end holds. Each register and
 * stack slot is one linear equation; elimination does the rest, so that `add` is undone and a copy found
 * without a rule for either. */
#ifndef BINARY_DECODE_SOLVER_H
#define BINARY_DECODE_SOLVER_H

#include "binary/decode/symbolic.h"

enum { EQUATION_LIMIT = 192, CONSTRAINT_LIMIT = 6 };

/* The low `bits` of `zero` are 0. */
struct equation {
    struct sum zero;
    uint8_t bits;
    uint8_t pivot; /* the term that it eliminates */
};

struct solver {
    struct symbolic *machine;
    unsigned atom_count; /* those of the run; the solver adds more */
    bool derived[ATOM_LIMIT];
    struct equation equations[EQUATION_LIMIT];
    /* Equations among sampled values alone. A sample that breaks one did not come this way. */
    struct equation constraints[CONSTRAINT_LIMIT];
    unsigned equation_count, constraint_count;
};

/* Starts from the registers. */
void solver_start(struct solver *solver, struct symbolic *machine);
/* Brings in what a sample may well lack, in this order. */
void solver_use_thread_pointer(struct solver *solver);
void solver_use_stack(struct solver *solver);

/* Rewrites `sum` in sampled atoms, right in its low `bits`. False if that cannot be done. */
bool solver_solve(const struct solver *solver, struct sum *sum, unsigned bits);

#endif
