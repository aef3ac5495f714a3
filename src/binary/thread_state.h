/* A thread's registers and the top of its stack at one instant. */
#ifndef BINARY_THREAD_STATE_H
#define BINARY_THREAD_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum architecture { ARCHITECTURE_OTHER, ARCHITECTURE_X86_64, ARCHITECTURE_ARM64 };

#if defined(__x86_64__)
#define ARCHITECTURE_HOST ARCHITECTURE_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE_HOST ARCHITECTURE_ARM64
#else
#define ARCHITECTURE_HOST ARCHITECTURE_OTHER
#endif

enum { REGISTER_COUNT = 32 };

struct thread_state {
    /* In DWARF's numbering. x86-64: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15. arm64: x0 to x30, sp.
     */
    uint64_t registers[REGISTER_COUNT];
    uint32_t known; /* a bit for each valid register */
    bool flags_known;
    uint64_t flags;
    uint64_t thread_pointer; /* 0 if unknown */
    uint64_t stack_address;  /* where `stack` was copied from: the stack pointer, or below it */
    const uint8_t *stack;
    uint32_t stack_size;
};

static inline unsigned stack_register(enum architecture architecture)
{
    return architecture == ARCHITECTURE_ARM64 ? 31 : 7;
}

enum { ARGUMENT_REGISTERS = 6, RESULT_REGISTER = 0 };

static inline unsigned argument_register(enum architecture architecture, unsigned position)
{
    static const uint8_t x86[ARGUMENT_REGISTERS] = {5, 4, 1, 2, 8, 9};
    return architecture == ARCHITECTURE_ARM64 ? position : x86[position];
}

/* A bit for each register that a call preserves: x19 to x29; or rbx, rbp and r12 to r15. */
static inline uint32_t preserved_registers(enum architecture architecture)
{
    return architecture == ARCHITECTURE_ARM64 ? 0x3ff80000 : 0xf048;
}

static inline bool register_known(const struct thread_state *state, unsigned number)
{
    return state->known >> number & 1;
}

/* Reads 1 to 8 bytes from the copied stack. False if they are not in it. */
static inline bool thread_state_read(const struct thread_state *state, uint64_t address, size_t size,
                                     uint64_t *value)
{
    uint64_t offset = address - state->stack_address;
    if (offset >= state->stack_size || size > state->stack_size - offset)
        return false;
    *value = 0;
    memcpy(value, state->stack + offset, size);
    return true;
}

#endif
