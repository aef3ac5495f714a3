/* The parts of x86-64's state that say how far a thread had got. */
#ifndef BINARY_DECODE_X86_H
#define BINARY_DECODE_X86_H

#include "binary/decode/instruction.h"

enum { X86_RAX, X86_RDX, X86_RCX, X86_RBX, X86_RSI, X86_RDI, X86_RBP, X86_RSP };

enum {
    X86_CARRY = 1 << 0,
    X86_PARITY = 1 << 2,
    X86_ZERO = 1 << 6,
    X86_SIGN = 1 << 7,
    X86_DOWNWARDS = 1 << 10,
    X86_OVERFLOW = 1 << 11,
    X86_RESUME = 1 << 16,
};

/* From the number in an instruction's encoding to DWARF's. */
static inline uint8_t x86_register(unsigned encoded)
{
    static const uint8_t first[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    return encoded < COUNT_OF(first) ? first[encoded] : (uint8_t)encoded;
}

bool x86_lift(struct code code, size_t at, struct instruction *instruction);

/* Whether an operation that gave this result can have left these flags. */
bool x86_flags_fit_result(uint64_t flags, uint64_t result, unsigned bits);
bool x86_flags_fit_comparison(uint64_t flags, uint64_t left, uint64_t right, unsigned bits);

#endif
