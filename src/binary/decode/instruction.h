/* What each architecture tells the rest of the decoder about one instruction. */
#ifndef BINARY_DECODE_INSTRUCTION_H
#define BINARY_DECODE_INSTRUCTION_H

#include "base/util.h"
#include "binary/access.h"

enum flow {
    FLOW_ON,      /* goes on to the next instruction */
    FLOW_PADDING, /* the same, and does nothing */
    FLOW_LANDING, /* the same, and marks where an indirect branch may arrive */
    FLOW_KERNEL,  /* a system call */
    FLOW_CALL,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_END, /* a return or a trap */
};

enum target_kind { TARGET_UNKNOWN, TARGET_DIRECT, TARGET_SLOT, TARGET_REGISTER };

/* The little that is needed of every instruction in a routine. */
struct outline {
    uint8_t length;
    enum flow flow;
    enum target_kind target_kind;
    uint64_t target;    /* a code address, that of a pointer, or a register's number */
    uint16_t condition; /* of a branch, in the architecture's own terms */
    bool returns;
};

static inline bool has_fixed_target(struct outline outline)
{
    return outline.target_kind == TARGET_DIRECT || outline.target_kind == TARGET_SLOT;
}

/* As through the table of a switch. */
static inline bool jumps_through_pointer(struct outline outline)
{
    return outline.flow == FLOW_JUMP && !has_fixed_target(outline);
}

/* For an instruction at `ip` that has a fixed target. */
static inline struct transfer transfer_of(struct outline outline, uint64_t ip)
{
    return (struct transfer){ip, outline.target, outline.target_kind == TARGET_SLOT};
}

/* Registers have DWARF's numbers. These stand in for the other things that instructions read and write. */
enum {
    PSEUDO_BIAS = REGISTER_COUNT,
    PSEUDO_THREAD_POINTER,
    PSEUDO_MEMORY,  /* the contents of the memory operand */
    PSEUDO_UNKNOWN, /* what a sample cannot show, such as a vector of indices */
    PSEUDO_FLAGS,   /* followed on x86 only: perf gives no flags on arm64 */
};

/* The low `bits` of a register, extended to 64, times `factor`. Absent when that is 0. */
struct scaled {
    uint8_t source, bits;
    bool is_signed;
    int64_t factor;
};

struct formula {
    struct scaled base, index;
    int64_t constant;
};

enum operation {
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_SHIFT_LEFT,
    OPERATION_SHIFT_RIGHT,
    OPERATION_SHIFT_RIGHT_SIGNED,
};

/* destination = the low `bits` of (left operation right) + addend, from the values before the instruction. */
struct effect {
    uint8_t destination, bits;
    enum operation operation;
    struct formula left, right;
    struct scaled addend;
};

struct memory_operand {
    uint16_t size; /* 0 if there is none */
    bool read, write, locked;
    bool narrow; /* the formula wraps at 32 bits */
    struct formula address;
    struct scaled origin; /* added after any wrapping: the bias or a segment's base */
};

struct instruction {
    struct memory_operand memory;
    struct effect effects[3];
    uint8_t effect_count;
    uint32_t written; /* every register that it changes, with or without an effect that says how */
    bool writes_flags;
    bool writes_elsewhere; /* memory that `memory` does not describe */
    bool may_fuse;         /* retires as one with a conditional branch that follows */
    bool string, repeated, copies;
};

enum answer { ANSWER_NO, ANSWER_YES, ANSWER_UNKNOWN };

/* `at` is an offset into `code`. */
struct instruction_set {
    uint8_t fixed_length; /* 0 if lengths vary */
    uint8_t frame_register, stack_register;
    bool return_pops;
    bool (*outline)(struct code code, size_t at, struct outline *outline);
    bool (*lift)(struct code code, size_t at, struct instruction *instruction);
    bool (*describe)(struct code code, size_t at, char *text, size_t size);
    /* For a thread that has just passed the branch. */
    enum answer (*branch_taken)(uint16_t condition, const struct thread_state *state);
};

extern const struct instruction_set x86_instructions, a64_instructions;

static inline struct scaled whole(unsigned source)
{
    return (struct scaled){.source = (uint8_t)source, .bits = 64, .factor = 1};
}

static inline struct formula offset_from(unsigned source, int64_t constant)
{
    return (struct formula){.base = whole(source), .constant = constant};
}

static inline void add_effect(struct instruction *instruction, struct effect effect)
{
    instruction->effects[instruction->effect_count++] = effect;
}

static inline void add_assignment(struct instruction *instruction, unsigned destination, unsigned bits,
                                  struct formula value)
{
    add_effect(instruction,
               (struct effect){.destination = (uint8_t)destination, .bits = (uint8_t)bits, .left = value});
}

/* The low 1 to 64 bits of a value. */
static inline uint64_t extend(uint64_t value, unsigned bits, bool is_signed)
{
    unsigned spare = 64 - bits;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

#endif
