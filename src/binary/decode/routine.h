/* A routine's instruction boundaries and the branches between them. Positions are offsets into its code. */
#ifndef BINARY_DECODE_ROUTINE_H
#define BINARY_DECODE_ROUTINE_H

#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"
#include "binary/decode/instruction.h"

enum mark {
    MARK_START = 1,       /* an instruction begins here */
    MARK_TARGET = 2,      /* of a direct branch within the routine */
    MARK_FALLEN_INTO = 4, /* the instruction before can run, and goes on to this one */
    MARK_RETURNED_TO = 8, /* that instruction is a call or a system call */
    MARK_ENTRY = 16,      /* threads arrive from places unknown */
};

struct edge {
    uint32_t to, from;
};

struct routine {
    const struct instruction_set *set;
    struct code code;

    VEC(struct edge) edges; /* sorted by `to` */
    VEC(struct transfer) exits;
    uint32_t jump_registers; /* those that its indirect jumps go through */
    bool jumps_through_pointer;
    struct table plans;
    struct arena arena; /* holds what plans point to */
    uint8_t marks[];    /* for each byte, and one past the end; the code follows */
};

/* False unless an instruction begins at `ip`. */
bool routine_locate(const struct routine *routine, uint64_t ip, uint32_t *at);
/* The instruction before one that has MARK_FALLEN_INTO. */
uint32_t routine_previous(const struct routine *routine, uint32_t at);
/* The branches to `at`. */
const struct edge *routine_edges_to(const struct routine *routine, uint32_t at, size_t *count);
/* Whether the instruction before is the only way here. */
bool routine_runs_straight_into(const struct routine *routine, uint32_t at);
/* Goes back over at most `limit` instructions that must have run just before the one at `at`. */
uint32_t routine_look_back(const struct routine *routine, uint32_t at, unsigned limit);
/* The next boundary, or the end of the code. */
uint32_t routine_next(const struct routine *routine, uint32_t at);
struct outline routine_outline(const struct routine *routine, uint32_t at);

static inline bool routine_lift(const struct routine *routine, uint32_t at, struct instruction *instruction)
{
    return routine->set->lift(routine->code, at, instruction);
}

#endif
