/* Finds the object at a data address. */
#ifndef RESOLVE_PLACES_H
#define RESOLVE_PLACES_H

#include "resolve/found_blocks.h"
#include "resolve/locals.h"
#include "resolve/pools.h"
#include "resolve/site_holders.h"
#include "resolve/skipped_blocks.h"

/* It must not move once it has been started. */
struct places {
    struct journal *journal;
    struct processes *processes;
    enum architecture architecture;
    struct dictionary dictionary;
    struct holder_finder finder;
    struct sites sites;
    struct site_holders holders;
    struct found_blocks found;
    struct skipped_blocks skipped;
    struct locals locals;
    struct elements elements;
    struct pools pools;
    struct table pointer_searches;
};

void places_start(struct places *places, struct processes *processes, struct codes *codes,
                  enum architecture architecture);
void places_free(struct places *places);
/* Call when binaries were closed. */
void places_forget_binaries(struct places *places);

/* Tells which bytes those are, across processes, and leaves them unnamed. */
void begin_place(const struct processes *processes, struct process *process, uint64_t address,
                 struct place *place);
void name_place(struct places *places, const struct accessor *accessor, struct place *place);
/* Names one of the blocks that were lately freed in the `size` bytes from the place, chosen by its size. */
void name_released(struct places *places, const struct process *process, uint64_t size, uint64_t seed,
                   struct place *place);

/* A thread's own data or stack, or with a `name`, one of its thread-local variables. */
uint32_t thread_object(struct places *places, enum stallmap_object_kind kind, const char *name,
                       struct thread *owner);

#endif
