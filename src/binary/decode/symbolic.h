/* Runs straight-line code on symbols. Every value is a linear sum of atoms, and an atom is a value that is
 * not linear in others: a register on entry, something loaded, a mask, a narrowing. Equal sums are equal
 * values. */
#ifndef BINARY_DECODE_SYMBOLIC_H
#define BINARY_DECODE_SYMBOLIC_H

#include "binary/decode/instruction.h"

enum { SUM_TERMS = 6, ATOM_LIMIT = 512, SLOT_LIMIT = 16 };

/* Modulo 2^64. Terms are sorted by atom, and no factor is 0. */
struct sum {
    uint64_t constant;
    uint64_t factors[SUM_TERMS];
    uint16_t atoms[SUM_TERMS];
    uint8_t count;
};

enum atom_kind {
    ATOM_OPAQUE,
    ATOM_EXTEND,    /* the low `bits` of `left` */
    ATOM_OPERATION, /* on `left` and `right` */
    /* What a sample holds. */
    ATOM_REGISTER,
    ATOM_STACK, /* `bits` at the address `left` */
    ATOM_BIAS,
    ATOM_THREAD_POINTER,
};

struct atom {
    enum atom_kind kind;
    enum operation operation;
    uint8_t bits, number;
    bool is_signed;
    bool sampled; /* can be computed from a sample */
    struct sum left, right;
};

/* A place in the stack frame whose contents have a name. */
struct frame_slot {
    struct sum address, value;
    uint16_t size;
};

/* The operation that last set the flags. */
struct flag_source {
    uint8_t bits; /* 0 if it is not known */
    bool compares;
    struct sum left, right, result;
};

struct symbolic {
    const struct instruction_set *set;
    bool exhausted; /* it ran out of atoms, and nothing in it can be trusted */
    struct sum registers[PSEUDO_THREAD_POINTER + 1];
    struct flag_source flags;
    struct frame_slot slots[SLOT_LIMIT];
    unsigned slot_count, atom_count;
    struct atom atoms[ATOM_LIMIT];
};

void symbolic_start(struct symbolic *machine, const struct instruction_set *set);
void symbolic_step(struct symbolic *machine, const struct instruction *instruction);

/* These give values as they are before the next step. */
struct sum symbolic_read(struct symbolic *machine, struct scaled scaled);
struct sum symbolic_address(struct symbolic *machine, const struct memory_operand *memory);

struct sum symbolic_new_atom(struct symbolic *machine, const struct atom *atom);

/* Adds `factor` times `other`. False, and `sum` unchanged, if there would be too many terms. */
bool sum_add(struct sum *sum, const struct sum *other, uint64_t factor);
/* Whether two sums differ by a constant at most. */
bool sum_same_terms(const struct sum *a, const struct sum *b);

static inline struct sum sum_of_atom(unsigned atom)
{
    return (struct sum){.count = 1, .atoms = {(uint16_t)atom}, .factors = {1}};
}

static inline uint64_t operate(enum operation operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case OPERATION_ADD:
        return left + right;
    case OPERATION_SUBTRACT:
        return left - right;
    case OPERATION_MULTIPLY:
        return left * right;
    case OPERATION_AND:
        return left & right;
    case OPERATION_OR:
        return left | right;
    case OPERATION_XOR:
        return left ^ right;
    case OPERATION_SHIFT_LEFT:
        return left << (right & 63);
    case OPERATION_SHIFT_RIGHT:
        return left >> (right & 63);
    default:
        return (uint64_t)((int64_t)left >> (right & 63));
    }
}

#endif
