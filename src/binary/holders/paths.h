/* Follows a block along the paths of one function, from the call that allocated it. */
#ifndef BINARY_HOLDERS_PATHS_H
#define BINARY_HOLDERS_PATHS_H

#include "binary/holders/candidates.h"
#include "binary/holders/function_code.h"

/* A way to the block that a function's caller can take, starting from a register. */
struct escape {
    bool exists;
    unsigned register_number;
    struct lead lead;
};

/* What became of the block in one function. */
struct fate {
    struct name_candidate names[HOLDERS_MAX + 1]; /* alternatives; one too many means that there are more */
    size_t name_count;
    struct escape stored[HOLDERS_MAX + 1]; /* from an argument; alternatives too */
    size_t stored_count;
    struct sharers sharers;
    struct escape returned;
    bool is_linked;              /* the block is made the head of a list */
    bool returns_first_argument; /* as for a struct that is returned in memory */
};

/* Adds to `fate`. `tracer` has just come back from the call at `index`, and is used up. */
void follow_paths(const struct allocating_frame *frame, struct function_code *code, uint32_t index,
                  struct tracer *tracer, struct fate *fate);

#endif
