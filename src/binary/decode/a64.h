/* Fields of A64 instructions, as the Arm Architecture Reference Manual lays them out. */
#ifndef BINARY_DECODE_A64_H
#define BINARY_DECODE_A64_H

#include "binary/decode/instruction.h"

/* Register 31 is the stack pointer in some fields and zero in the others. */
enum { A64_FRAME = 29, A64_LINK = 30, A64_SP = 31, A64_ZERO = 31 };

static inline unsigned field(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & ((2u << (high - low)) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned high, unsigned low)
{
    return (int64_t)extend(word >> low, high - low + 1, true);
}

static inline bool bit(uint32_t word, unsigned number)
{
    return word >> number & 1;
}

static inline bool matches(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

static inline uint32_t a64_word(struct code code, size_t at)
{
    uint32_t word;
    memcpy(&word, code.bytes + at, sizeof word);
    return word;
}

/* The result of adr or adrp. */
static inline uint64_t a64_relative_address(uint32_t word, uint64_t ip)
{
    uint64_t offset = (uint64_t)signed_field(word, 23, 5) * 4 + field(word, 30, 29);
    return bit(word, 31) ? (ip & ~UINT64_C(0xfff)) + (offset << 12) : ip + offset;
}

/* Reads a register for which 31 means zero. */
static inline struct scaled a64_read(unsigned number, unsigned bits, bool is_signed, unsigned shift)
{
    return (struct scaled){(uint8_t)number, (uint8_t)bits, is_signed,
                           number == A64_ZERO ? 0 : (int64_t)(UINT64_C(1) << shift)};
}

/* The register in bits 20 to 16, extended as bits 15 to 13 say. */
static inline struct scaled a64_extended_register(uint32_t word, unsigned shift)
{
    return a64_read(field(word, 20, 16), 8u << field(word, 14, 13), bit(word, 15), shift);
}

static inline void a64_overwrite(struct instruction *instruction, unsigned number)
{
    if (number < A64_ZERO)
        instruction->written |= 1u << number;
}

/* These are false for encodings that they do not know. */
bool a64_lift(struct code code, size_t at, struct instruction *instruction);
bool a64_lift_load_store(uint32_t word, uint64_t ip, struct instruction *instruction);
void a64_lift_sve_memory(uint32_t word, struct instruction *instruction);

#endif
