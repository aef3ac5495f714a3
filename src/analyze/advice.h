/* What a profile advises. A new kind needs its evidence here, a rule in advice.c and words in
 * render/advice.c. */
#ifndef ANALYZE_ADVICE_H
#define ANALYZE_ADVICE_H

#include "analyze/call_paths.h"

/* Shares of CPU time. Some costs are in every program, so it takes this much before they are worth a change.
 */
#define COMMON_SHARE_MIN 0.05
#define MEMORY_MATTERS 0.15

enum advice_kind {
    ADVICE_FALSE_SHARING,
    ADVICE_TRUE_SHARING,
    ADVICE_FIELD_ORDER,
    ADVICE_POINTER_CHASE,
    ADVICE_STRIDE,
    ADVICE_REMOTE,
    ADVICE_PAGE_FAULTS,
    ADVICE_SCATTERED,
    ADVICE_BANDWIDTH,
    ADVICE_ALLOCATOR,
    ADVICE_SPINNING,
    ADVICE_KINDS,
};

/* A finding and its evidence, which the renderers put into words. */
struct advice {
    enum advice_kind kind;
    const struct object *object; /* NULL if it is about code */
    double share;                /* of all CPU time, that is at stake */
    double queued_share;         /* the part of it at other stores, which may be waiting behind its own */
    union {
        struct {
            const struct contended_line *line;
            const struct side *first, *second; /* which conflict */
        } sharing;
        struct {
            const struct field *lower, *upper; /* on different lines */
            size_t hot_fields;
            uint64_t lines, lines_needed;
        } order;
        struct {
            const struct use *use;
            uint64_t bytes_used; /* of each line */
            size_t others;       /* members of its group that are read alike */
            bool by_stores;
        } walk;
        struct {
            uint32_t from, to; /* the busiest route between two nodes */
            bool memory_only;  /* the node that holds the pages */
            enum { PLACE_ON_ALL_NODES, PLACE_AT_READER, PLACE_IN_PARALLEL } placement;
        } remote;
        struct {
            uint64_t count;
            size_t objects;
        } faults;
        struct {
            const struct location *location;
            double bytes_per_second, limit;
            size_t objects;
        } sweep;
        struct hot_function caller; /* of the allocator, or of the spin loop */
    };
};

#endif
