/* Runs instructions on symbolic values, to see where pointers come from and where they are copied.
 *
 * A value is a constant, or a term in its top bits and an offset from that in the rest. Values add up as
 * addresses do, so DWARF's expressions work on them unchanged. Equal terms have equal numbers. */
#ifndef BINARY_TRACER_H
#define BINARY_TRACER_H

#include "binary/decode/routine.h"
#include "binary/decode/word_moves.h"
#include "binary/internal.h"

enum value_kind {
    TERM_CONSTANT,
    TERM_NUMBER,  /* anything that is no pointer; two of them need not be equal */
    TERM_BLOCK,   /* the pointer that is followed */
    TERM_IMAGE,   /* the offset is a link-time address */
    TERM_THREAD,  /* the thread pointer */
    TERM_ENTRY,   /* what the register `source` held when the function began */
    TERM_OPAQUE,  /* `source` only tells it from others */
    TERM_LOADED,  /* from the address `source` */
    TERM_INDEXED, /* the value `source` plus something unknown */
};

struct value_term {
    uint64_t kind, source;
};

enum { TERM_SHIFT = 40 };
#define TERM_ZERO (UINT64_C(1) << (TERM_SHIFT - 1))

static inline uint64_t value_base(uint64_t value)
{
    return value >> TERM_SHIFT << TERM_SHIFT | TERM_ZERO;
}

static inline int64_t value_offset(uint64_t value)
{
    return (int64_t)(value - value_base(value));
}

static inline bool same_base(uint64_t a, uint64_t b)
{
    return value_base(a) == value_base(b);
}

/* `terms` is a table of struct value_term, zeroed at first. */
uint64_t term_value(struct table *terms, enum value_kind kind, uint64_t source);

static inline struct value_term term_of(const struct table *terms, uint64_t value)
{
    uint64_t index = (value >> TERM_SHIFT) - 1;
    return index < terms->count ? ((struct value_term *)terms->rows)[index] : (struct value_term){0};
}

struct stored_word {
    uint64_t address, value;
};

/* One path through the code. */
struct tracer {
    struct table *terms;
    struct binary *binary;
    uint64_t number;  /* the value of TERM_NUMBER */
    uint64_t context; /* tells apart the runs of one instruction, such as those for two callers */
    uint64_t words[FIRST_MEMORY_WORD]; /* registers and lanes */
    VEC(struct stored_word) stores;
    uint64_t store_count; /* of all that were ever made */
    bool tracks_numbers;  /* in memory too; otherwise only what may be a pointer is stored */
    bool block_tested;    /* the flags are from comparing it with a constant */
    bool follows_block;   /* the allocation has been made */
};

struct lifted {
    struct instruction instruction;
    struct word_moves moves;
};

bool lift_for_tracer(const struct routine *routine, uint32_t at, struct lifted *lifted);

void tracer_start(struct tracer *tracer, struct table *terms, struct binary *binary);
/* `copy` is overwritten. Out of memory, it knows no stores. */
void tracer_copy(struct tracer *copy, const struct tracer *tracer);
void tracer_step(struct tracer *tracer, const struct lifted *lifted, uint64_t ip);
/* Loses the registers that a call need not preserve. */
void tracer_pass_call(struct tracer *tracer, uint64_t ip);

/* Given that the allocation succeeded. Where it failed, compilers use its result as any null pointer. */
enum answer tracer_branch_taken(const struct tracer *tracer, const struct routine *routine,
                                struct outline branch);

static inline uint64_t tracer_argument(const struct tracer *tracer, unsigned position)
{
    return tracer->words[argument_register(tracer->binary->architecture, position)];
}

/* The index of the first of the stores that were made since `store_count` had that value. */
static inline size_t tracer_first_store_since(const struct tracer *tracer, uint64_t store_count)
{
    return tracer->stores.count - MIN(tracer->store_count - store_count, tracer->stores.count);
}

/* For evaluating DWARF's expressions: the registers, and an activation's `read`. */
struct thread_state tracer_state(const struct tracer *tracer);
bool tracer_read(const void *tracer, uint64_t address, uint64_t *value);

uint64_t tracer_address(struct tracer *tracer, const struct memory_operand *memory);
uint64_t tracer_opaque(struct tracer *tracer, uint64_t ip, uint64_t which);
uint64_t tracer_indexed(struct tracer *tracer, uint64_t value);
uint64_t tracer_load(const struct tracer *tracer, uint64_t address);
void tracer_store(struct tracer *tracer, uint64_t address, uint64_t value);
void tracer_forget(struct tracer *tracer, uint64_t address, uint64_t size);
/* As memcpy. Does nothing unless `size` is a constant. */
void tracer_copy_memory(struct tracer *tracer, uint64_t to, uint64_t from, uint64_t size);

#endif
