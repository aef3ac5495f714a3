/* Finds the variables of one function from which leads start, and judges which is the block's owner. */
#ifndef BINARY_HOLDERS_CANDIDATES_H
#define BINARY_HOLDERS_CANDIDATES_H

#include "binary/holders/leads.h"

/* What is held against a name, the weightiest first. */
enum demerit {
    DEMERIT_IN_UNION, /* such as an interpreter's value, which holds anything for a moment */
    DEMERIT_LOCAL,
    DEMERIT_ONLY_USES_IT, /* it belongs to an inlined function that did not allocate the block */
    DEMERIT_INLINE_DEPTH,
    DEMERIT_POINTS_TO_VARIABLE, /* which has a name of its own */
    DEMERIT_POINTS_INSIDE,
    DEMERIT_NO_OWNER, /* it is no member of another object */
    DEMERIT_TEMPORARY_NAME,
    DEMERIT_SCOPE_DEPTH,
    DEMERITS_OF_KIND, /* names that are equal so far are alternatives if they lie on different paths */
    DEMERIT_OTHER_LINE = DEMERITS_OF_KIND, /* than the allocating one declares it */
    DEMERIT_PAST_HEADER,
    DEMERIT_LATER,
    DEMERIT_HOPS,
    DEMERIT_DECLARED_LATER,
    DEMERITS
};

struct name_candidate {
    struct holder holder; /* its expression is NULL if there is none */
    uint64_t demerits[DEMERITS];
    Dwarf_Die element;  /* the type that it points to */
    const char *member; /* the name of the pointer, if that is a member; "" within a container; else NULL */
    bool is_plain;      /* a local pointer */
    bool is_untyped;    /* and to void or bytes */
};

/* Variables that point to the middle of the block, and so may have been given a part of it. */
struct sharers {
    struct sharer {
        struct holder holder;
        Dwarf_Die element;
    } items[HOLDERS_MAX];
    size_t count;
};

/* The function that made an allocating call. */
struct allocating_frame {
    struct holder_finder *finder;
    struct binary *binary;
    uint64_t call;
    bool is_main;
    struct scopes scopes;
    struct root_locations locations;
    struct frame places[NESTING_MAX]; /* of the call, the innermost inlined one first */
    size_t place_count;
    /* A variable that is not needed after the call may be known only up to one of these. */
    struct earlier_state {
        uint64_t ip;
        struct tracer tracer;
    } at_entry, at_call;
};

void allocating_frame_read(struct allocating_frame *frame, struct holder_finder *finder,
                           struct allocating_call call);

/* A tracer that is about to run the instruction at `ip`. */
struct moment {
    const struct tracer *tracer;
    const struct leads *leads;
    uint64_t ip, previous_ip, step;
    struct sharers *sharers; /* is added to */
    bool moved;              /* the last instruction copied something that leads to the block */
};

/* Replaces `best` with any better name that the moment shows. */
void improve_candidate(const struct allocating_frame *frame, const struct moment *moment,
                       struct name_candidate *best);
/* By the first `count` demerits. Negative if `a` is better; no name is the worst. */
int compare_candidates(const struct name_candidate *a, const struct name_candidate *b, size_t count);

#endif
