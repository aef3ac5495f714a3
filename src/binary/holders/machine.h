/* Runs instructions on symbolic values, to see where pointers come from and where they are copied.
 *
 * A value is a constant, or a term in its top bits and an offset from that in the rest. Values add up as
 * addresses do, so DWARF's expressions work on them unchanged. Equal terms have equal numbers. */
#ifndef BINARY_HOLDERS_MACHINE_H
#define BINARY_HOLDERS_MACHINE_H

#include "binary/decode/word_moves.h"
#include "binary/holders/finder.h"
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

uint64_t term_value(struct holder_finder *finder, enum value_kind kind, uint64_t source);

static inline struct value_term term_of(const struct holder_finder *finder, uint64_t value)
{
    uint64_t index = (value >> TERM_SHIFT) - 1;
    return index < finder->terms.count ? ((struct value_term *)finder->terms.rows)[index]
                                       : (struct value_term){0};
}

struct stored_word {
    uint64_t address, value;
};

/* One path through the code. */
struct machine {
    struct holder_finder *finder;
    struct binary *binary;
    uint64_t number;  /* the value of TERM_NUMBER */
    uint64_t context; /* tells apart the runs of one instruction, such as those for two callers */
    uint64_t words[FIRST_MEMORY_WORD]; /* registers and lanes */
    VEC(struct stored_word) stores;    /* only what may be a pointer */
    uint64_t store_count;              /* of all that were ever made */
    bool block_tested;                 /* the flags are from comparing it with a constant */
    bool follows_block;                /* the allocation has been made */
};

struct lifted {
    struct instruction instruction;
    struct word_moves moves;
};

void machine_start(struct machine *machine, struct holder_finder *finder, struct binary *binary);
/* `copy` is overwritten. Out of memory, it knows no stores. */
void machine_copy(struct machine *copy, const struct machine *machine);
void machine_step(struct machine *machine, const struct lifted *lifted, uint64_t ip);
/* Loses the registers that a call need not preserve. */
void machine_pass_call(struct machine *machine, uint64_t ip);

uint64_t machine_opaque(struct machine *machine, uint64_t ip, uint64_t which);
uint64_t machine_indexed(struct machine *machine, uint64_t value);
uint64_t machine_load(const struct machine *machine, uint64_t address);
void machine_store(struct machine *machine, uint64_t address, uint64_t value);
void machine_forget(struct machine *machine, uint64_t address, uint64_t size);
/* As memcpy. Does nothing unless `size` is a constant. */
void machine_copy_memory(struct machine *machine, uint64_t to, uint64_t from, uint64_t size);

#endif
