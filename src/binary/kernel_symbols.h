/* The names of the kernel's functions, for samples that another tool took. They come from the running kernel
 * if it is the same build, or else from perf's copy of that kernel's list. */
#ifndef BINARY_KERNEL_SYMBOLS_H
#define BINARY_KERNEL_SYMBOLS_H

#include "base/arena.h"
#include "base/vec.h"

enum { KERNEL_ID_SIZE = 20 };

struct kernel_symbol {
    uint64_t address;
    const char *name; /* NULL where the code before it ends */
};

/* Zero it, and say what is known of the sampled kernel before the first search. */
struct kernel_symbols {
    uint8_t build_id[KERNEL_ID_SIZE];
    bool has_build_id;
    bool same_host;  /* as this one, which is enough if the kernel is at the same address too */
    char anchor[32]; /* a symbol, and where it was; the kernel moves at each boot */
    uint64_t anchor_address;

    bool loaded;
    VEC(struct kernel_symbol) sorted;
    struct arena names;
};

/* NULL if unknown. */
const char *kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);
void kernel_symbols_free(struct kernel_symbols *symbols);

#endif
