/* Instructions that copy several 64-bit words at once, or copy them through vector registers. Compilers use
 * them to fill in and move structs, so following a pointer needs them. */
#ifndef BINARY_DECODE_WORD_MOVES_H
#define BINARY_DECODE_WORD_MOVES_H

#include "binary/decode/routine.h"

/* A word is in a general register, in a lane of a vector register, or in the memory operand. */
enum {
    VECTOR_COUNT = 16,
    VECTOR_LANES = 4,
    FIRST_LANE = REGISTER_COUNT,
    FIRST_MEMORY_WORD = FIRST_LANE + VECTOR_COUNT * VECTOR_LANES,
};

/* All are read before any is written. */
struct word_moves {
    struct {
        uint8_t to, from;
    } items[VECTOR_LANES];
    uint8_t count;
    uint16_t vectors_written; /* a bit for each; lanes that no move sets are lost */
};

struct word_moves word_moves_at(const struct routine *routine, uint32_t at);

#endif
