/* Evaluates DWARF's expressions over the little that we know of a thread. */
#ifndef BINARY_EXPRESSION_H
#define BINARY_EXPRESSION_H

#include "binary/internal.h"

struct expression {
    Dwarf_Op *operations;
    size_t count;
};

/* One frame of a thread, stopped at `ip`. */
struct activation {
    uint64_t ip;
    const struct thread_state *state;
    /* Reads 8 bytes in place of the state's copy of the stack, unless NULL. */
    bool (*read)(const void *memory, uint64_t address, uint64_t *value);
    const void *memory;
    bool has_frame_address, has_frame_base;
    uint64_t frame_address; /* the stack pointer before the call, which DWARF calls the CFA */
    uint64_t frame_base;
};

/* Sets the frame address from unwind rules, which may be NULL. */
void activation_apply_rules(struct activation *activation, Dwarf_Frame *rules);
/* Sets the frame base from a function's entry. The frame address comes first. */
void activation_enter(struct activation *activation, Dwarf_Die *function);

/* The address of something that lies in memory in one piece. */
bool location_address(const struct activation *activation, struct expression location, uint64_t *address);
/* The 8 bytes at `offset` within something, wherever its pieces are. */
bool location_read(const struct activation *activation, struct expression location, uint64_t offset,
                   uint64_t *value);

#endif
