/* Names heap blocks by the expressions that hold them, such as `mesh->heights`: from the code that allocated
 * them (follow.c), or from the pointers of the running program (survey.h).
 *
 * For each function in a chain of calls, dataflow.c finds the tracer's state at the call, and paths.c runs on
 * from there. After each instruction leads.c lists the values from which the block can be reached,
 * candidates.c ranks the variables that have those values, and route.c writes the best as an expression. */
#ifndef BINARY_HOLDERS_HOLDERS_H
#define BINARY_HOLDERS_HOLDERS_H

#include "base/intern.h"
#include "binary/binary.h"

/* Its strings last as long as the finder. */
struct holder {
    const char *expression;
    uint32_t owner_length; /* of "mesh->"; 0 if it does not end in a member */
    const char *function;  /* whose variable it starts from; NULL for a global */
    const char *type;      /* as its last variable or member is declared */
    bool borrowed;         /* it starts from `this` or a parameter, so a caller knows a better name */
};

/* Keeps what has been read of binaries. A zeroed one is empty. Running out of memory costs names. */
struct holder_finder {
    struct intern_pool texts;
    struct arena arena;
    struct table layouts; /* slots.c */
    struct table roots;   /* roots.c */
    /* Decoded functions are large, so these are dropped now and then. */
    struct arena code_arena;
    struct table functions, terms;
    size_t code_bytes, accessor_allowance;
};

/* Call these when a binary's routines were dropped, and when a binary was closed. */
void holder_finder_drop_code(struct holder_finder *finder);
void holder_finder_clear(struct holder_finder *finder);

/* An address within a call, or within a jump that ends a function. */
struct allocating_call {
    struct binary *binary;
    uint64_t address;
};

enum { HOLDERS_MAX = 3 };

struct holders {
    struct holder items[HOLDERS_MAX]; /* several if branches give the block to different variables */
    size_t count;
    bool too_many;
    struct holder nearest; /* as the allocating code has it, whoever called that */
};

/* `calls` led to the allocator, innermost first. */
struct holders holders_of_allocation(struct holder_finder *finder, const struct allocating_call *calls,
                                     size_t count);

#endif
