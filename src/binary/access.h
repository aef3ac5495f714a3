/* Works out which memory an instruction touched, from its bytes and a thread's registers. Code addresses are
 * those of the `code` given; `bias` turns them into addresses in the process. */
#ifndef BINARY_ACCESS_H
#define BINARY_ACCESS_H

#include "binary/thread_state.h"

/* Instructions from a known boundary, normally one function. */
struct code {
    uint64_t start;
    const uint8_t *bytes;
    size_t size;
};

enum access_outcome {
    ACCESS_NONE,        /* the instruction touches no memory */
    ACCESS_IN_DOUBT,    /* which instruction it was cannot be established */
    ACCESS_OVERWRITTEN, /* the address is gone; a breakpoint on `instruction` would show it */
    ACCESS_BASE_ONLY,   /* `address` is a pointer that it started from, which names only the object */
    ACCESS_EXACT,
};

struct access {
    enum access_outcome outcome;
    uint64_t instruction; /* 0 where it is in doubt, which it can be for ACCESS_NONE too */
    uint64_t address;     /* in the process */
    uint16_t size;
    bool read, write, locked; /* a prefetch neither reads nor writes */
    /* The address is an offset from the thread pointer, which the state did not have. */
    bool thread_relative;
    bool repeated; /* one run of the instruction sweeps over many elements */
    /* A string copy also writes here. */
    bool has_destination;
    uint64_t destination;
    int64_t displacement; /* the constant part of the address */
    /* An unrolled loop: `unroll_count` accesses like this one, `unroll_spacing` bytes apart, follow each
     * other in one pass. 1 and 0 otherwise, and from routine_access_before. They may be fields of one
     * element instead, unless a pass advances by their product. */
    uint32_t unroll_count, unroll_spacing;
};

/* Decoded code. It keeps its own copy of the bytes, and remembers its work on each instruction. */
struct routine;

/* NULL when out of memory or for an architecture that cannot be decoded. The other calls accept NULL. */
struct routine *routine_decode(enum architecture architecture, struct code code);
void routine_free(struct routine *routine);
/* Roughly the bytes that it holds, which grow with the instructions that it is asked about. */
size_t routine_footprint(const struct routine *routine);

/* The instruction that had just run when the thread stopped at `ip`: a timer sample on x86, or a watchpoint
 * hit there. An interrupted string instruction is still at `ip`, and is recognised; so is one that faulted.
 * A call stands for its callee's return, and a compare for a branch that may have fused with it. */
struct access routine_access_before(struct routine *routine, uint64_t ip, const struct thread_state *state,
                                    uint64_t bias);
/* The instruction at `ip`, which has not run yet: a breakpoint hit. With a NULL state only the address is
 * missing, which gives the size and direction of a hardware sample. */
struct access routine_access_at(struct routine *routine, uint64_t ip, const struct thread_state *state,
                                uint64_t bias);

enum sample_landing {
    SAMPLE_LANDS_AFTER,   /* use routine_access_before */
    SAMPLE_LANDS_ON,      /* use routine_access_at */
    SAMPLE_LANDS_UNCLEAR, /* neither took two thirds of the samples, as under emulation */
};

/* Where a timer interrupt on this machine finds a thread that waits for a load. Samples a known stall in a
 * child process, for some milliseconds. */
enum sample_landing measure_sample_landing(void);

/* The instruction at `ip` in assembly language, and its length in bytes; 0 if there is none. */
size_t routine_describe(struct routine *routine, uint64_t ip, char *text, size_t size);
/* The routine's bytes from `ip` on; NULL outside it. */
const uint8_t *routine_code_at(const struct routine *routine, uint64_t ip);

/* Whether `ip` lies in a loop of at most that many bytes with an instruction that is made for spinning. */
bool routine_spins_at(const struct routine *routine, uint64_t ip, uint32_t loop_bytes_max);
bool routine_follows_system_call(const struct routine *routine, uint64_t ip);

/* Where a call or a jump goes. */
struct transfer {
    uint64_t instruction;
    uint64_t target; /* the destination, or with `through_slot` the address of the pointer to it */
    bool through_slot;
};

/* The call that returns to `return_address`. False if there is none or its target is in a register. */
bool routine_call_before(struct routine *routine, uint64_t return_address, struct transfer *call);
/* The jumps that leave the routine: tail calls, or a PLT stub's jump. Returns how many there are in all. */
size_t routine_exits(struct routine *routine, struct transfer *exits, size_t capacity);

#endif
