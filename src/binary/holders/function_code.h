/* A function's instructions, decoded once for the many times that they are run on symbolic values. */
#ifndef BINARY_HOLDERS_FUNCTION_CODE_H
#define BINARY_HOLDERS_FUNCTION_CODE_H

#include "binary/holders/holders.h"
#include "binary/tracer.h"

#define NO_OPERATION UINT32_MAX

struct operation_code {
    uint64_t ip;
    struct outline outline;
    uint32_t target; /* the index of where a jump or branch goes within the function, or NO_OPERATION */
    bool is_target;
    bool is_case; /* nothing leads here, unless a jump through a table does */
    const struct lifted *lifted;
    /* Of a call, or a jump out of the function. */
    bool callee_sought;
    struct destination destination;
    struct function_code *callee;
    const struct tracer *before; /* once dataflow.c has worked it out */
};

struct function_code {
    struct holder_finder *finder;
    struct binary *binary;
    struct routine *routine;
    struct operation_code *operations;
    uint32_t count;
    unsigned solutions; /* how often dataflow.c has worked on it */
    bool is_straight, can_return;
    bool is_fragment; /* a cold part, which is jumped to with its function's registers */
};

/* The function around `address`; NULL if there is none, or it is too large. */
struct function_code *function_code_at(struct holder_finder *finder, struct binary *binary, uint64_t address);
/* The index of the instruction that `address` is in. */
uint32_t operation_index(const struct function_code *code, uint64_t address);
/* Fills in `destination` and `callee`. */
void find_callee(struct function_code *code, struct operation_code *call);

/* Runs an instruction that goes on to the next. Of called functions it runs only the small ones without
 * branches, such as accessors. False if the call does not return. */
bool run_operation(struct tracer *tracer, struct function_code *code, struct operation_code *operation);

/* Around running a callee's instructions. The first returns what the second needs. */
struct caller_state {
    uint64_t context, registers[REGISTER_COUNT];
};
struct caller_state enter_callee(struct tracer *tracer, const struct operation_code *call);
void leave_callee(struct tracer *tracer, const struct caller_state *caller);

#endif
