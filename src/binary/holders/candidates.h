/* Finds the variables of one function from which leads start, and judges which is the block's owner. */
#ifndef BINARY_HOLDERS_CANDIDATES_H
#define BINARY_HOLDERS_CANDIDATES_H

#include "binary/holders/leads.h"

/* What counts against a name, the most important first. */
enum penalty {
    PENALTY_IN_UNION, /* such as an interpreter's value, which holds anything for a moment */
    PENALTY_LOCAL,
    PENALTY_ONLY_USES_IT, /* it belongs to an inlined function that did not allocate the block */
    PENALTY_INLINE_DEPTH,
    PENALTY_POINTS_TO_VARIABLE, /* which has a name of its own */
    PENALTY_POINTS_INSIDE,
    PENALTY_NO_OWNER, /* it is no member of another object */
    PENALTY_TEMPORARY_NAME,
    PENALTY_SCOPE_DEPTH,
    PENALTIES_OF_KIND, /* names that are equal so far are alternatives if they lie on different paths */
    PENALTY_OTHER_LINE = PENALTIES_OF_KIND, /* than the allocating one declares it */
    PENALTY_PAST_HEADER,
    PENALTY_LATER,
    PENALTY_HOPS,
    PENALTY_DECLARED_LATER,
    PENALTIES
};

struct name_candidate {
    struct holder holder; /* its expression is NULL if there is none */
    uint64_t penalties[PENALTIES];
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
struct program_point {
    const struct tracer *tracer;
    const struct leads *leads;
    uint64_t ip, previous_ip, step;
    struct sharers *sharers; /* is added to */
    bool moved;              /* the last instruction copied something that leads to the block */
};

/* Replaces `best` with any better name that the point shows. */
void improve_candidate(const struct allocating_frame *frame, const struct program_point *point,
                       struct name_candidate *best);
/* By the first `count` penalties. Negative if `a` is better; no name is the worst. */
int compare_candidates(const struct name_candidate *a, const struct name_candidate *b, size_t count);

#endif
