/* Works out what a sample accessed, and from which code. */
#ifndef RESOLVE_NAMER_H
#define RESOLVE_NAMER_H

#include "process/processes.h"
#include "resolve/resolved_sample.h"

struct namer_options {
    enum architecture architecture;
    bool notes_sources; /* adds an ENTRY_SOURCE for each source file that it names */
    bool stacks;
    struct kernel_symbols *kernel; /* names samples in the kernel; may be NULL */
    bool sees_kernel;              /* the timer also takes samples there */
    bool addresses_only;           /* names neither code nor data, so that no debug information is read */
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
