#ifndef BINARY_FRAME_H
#define BINARY_FRAME_H

#include <stdbool.h>
#include <stdint.h>

/* A place in the source. */
struct frame {
    const char *function;  /* qualified, without parameters; NULL if unknown */
    const char *file;      /* NULL if unknown */
    uint32_t line, column; /* 0 if unknown */
    bool library;          /* a language's standard library or allocator shim, even where it is inlined */
    bool allocator;        /* takes a size and returns raw memory; recordings do not keep this */
};

#endif
