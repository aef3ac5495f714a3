/* Runs a few instructions on made-up values, to see where one pointer is copied.
 *
 * A value that is not a constant is an origin in its top bits and an offset from that in the rest. Such
 * values add up as real addresses do, so DWARF's expressions work on them unchanged. */
#ifndef BINARY_TRACER_H
#define BINARY_TRACER_H

#include "base/vec.h"
#include "binary/decode/instruction.h"

enum origin_kind {
    ORIGIN_CONSTANT, /* link-time addresses too */
    ORIGIN_BLOCK,    /* the pointer that is traced */
    ORIGIN_STACK,
    ORIGIN_UNKNOWN,
    ORIGIN_NUMBER,  /* unknown, and not a pointer */
    ORIGIN_LOADED,  /* from the address `source` */
    ORIGIN_INDEXED, /* `source` plus something unknown */
};

struct origin {
    enum origin_kind kind;
    uint64_t source;
};

/* Shared by all paths. */
struct origins {
    VEC(struct origin) list;
    uint64_t block;
};

enum { STORES_MAX = 48 };

/* One path through the code. */
struct tracer {
    struct origins *origins;
    uint64_t registers[REGISTER_COUNT];
    struct store {
        uint64_t address, value;
    } stores[STORES_MAX];
    size_t store_count;
    bool block_tested; /* the flags are from comparing it with a constant */
    /* Where the last instruction stored the block or a pointer into it; 0 if it did not. */
    uint64_t stored_at;
};

uint64_t new_value(struct origins *origins, enum origin_kind kind, uint64_t source);
struct origin origin_of(const struct origins *origins, uint64_t value);
/* For a value that is not a constant. */
int64_t offset_of(uint64_t value);
bool same_origin(uint64_t a, uint64_t b);

/* Every register is unknown. */
void tracer_start(struct tracer *tracer, struct origins *origins);
void tracer_step(struct tracer *tracer, const struct instruction *instruction);
uint64_t tracer_address(struct tracer *tracer, const struct memory_operand *memory);
void tracer_forget(struct tracer *tracer, uint32_t registers);
uint64_t tracer_load(struct tracer *tracer, uint64_t address);
void tracer_store(struct tracer *tracer, uint64_t address, uint64_t value);
/* Whether the block, or a pointer into it, is still anywhere. */
bool tracer_has_block(const struct tracer *tracer);

#endif
