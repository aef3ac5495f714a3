/* Works out what a sample accessed, and from which code. */
#ifndef RESOLVE_NAMER_H
#define RESOLVE_NAMER_H

#include "binary/access.h"
#include "process/processes.h"

/* Private bits in a sample's flags: it was not taken by the sampling method. */
enum {
    SAMPLE_CODE_HIT = 1 << 24, /* an execute breakpoint */
    SAMPLE_DATA_HIT = 1 << 25, /* a watchpoint; `address` is the watched word */
    SAMPLE_PAGE_FAULT = 1 << 26,
    SAMPLE_PROBED = SAMPLE_CODE_HIT | SAMPLE_DATA_HIT | SAMPLE_PAGE_FAULT,
};

/* A sample's entry, with what only matters while the program lives. */
struct resolved_sample {
    struct sample_entry entry;
    uint32_t pid, tid;
    uint64_t instruction; /* its address in the process; 0 if in doubt */
    struct access access;
};

struct namer_options {
    enum architecture architecture;
    bool notes_sources;  /* adds an ENTRY_SOURCE for each source file that it names */
    bool sees_kernel;    /* the timer also takes samples there */
    bool addresses_only; /* names neither code nor data, so that no debug information is read */
};

struct namer;

/* NULL when out of memory. */
struct namer *namer_new(struct processes *processes, struct namer_options options);
void namer_free(struct namer *namer);
/* Call before the first sample. */
void namer_begin(struct namer *namer, enum stallmap_method method);
/* Call when binaries were closed. */
void namer_forget_binaries(struct namer *namer);

/* Adds the definitions that the sample needs to the journal, but not the sample. */
void namer_resolve(struct namer *namer, struct thread *thread, const struct event *event,
                   struct resolved_sample *sample);
/* The source frames of `calls`, with inlined ones. Returns how many. */
size_t namer_frames(struct namer *namer, const struct process *process, const struct code_address *calls,
                    size_t count, struct frame *frames, size_t capacity);

#endif
