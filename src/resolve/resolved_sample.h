#ifndef RESOLVE_RESOLVED_SAMPLE_H
#define RESOLVE_RESOLVED_SAMPLE_H

#include "binary/access.h"
#include "format/entry.h"

/* A sample's entry, with what only matters while the program lives. */
struct resolved_sample {
    struct sample_entry entry;
    uint32_t pid, tid;
    uint64_t instruction; /* its address in the process; 0 if in doubt */
    struct access access;
};

#endif
