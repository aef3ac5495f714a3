/* A profile: what the analysis found, for the renderers to read. Once it is finished, every list here is
 * hottest first and nothing moves. */
#ifndef ANALYZE_PROFILE_H
#define ANALYZE_PROFILE_H

#include "base/intern.h"
#include "base/vec.h"
#include "binary/type.h"
#include "format/entry.h"

enum { LEVELS = STALLMAP_LEVEL_MISSED_L3 + 1, TLB_RESULTS = STALLMAP_TLB_MISS + 1, LATENCY_BUCKETS = 33 };

struct profile_thread {
    uint32_t pid, tid;
    const char *name;
    size_t input;
    uint64_t samples;
    const struct object *hottest; /* NULL if none of its samples has an object */
    uint64_t hottest_samples;
};

/* An instruction, with the caller if it is in a runtime library. */
struct location {
    const char *module, *instruction;
    uint64_t offset;
    const struct frame *frames; /* innermost first */
    size_t frame_count;
    const struct frame *own; /* the innermost frame of the program's own code, else the innermost */
    const char *inside;      /* the library function that `own` called; NULL if none */
    uint64_t samples, by_finding[FINDINGS];
    uint64_t fetches, fetch_misses, fetch_tlb_misses, fetch_latency;
    /* What breakpoints saw here. */
    uint32_t bursts, mixed_bursts, hits;
    struct object *only_object; /* NULL if they saw several */
};

enum pattern {
    PATTERN_UNKNOWN,
    PATTERN_FIXED,
    PATTERN_SEQUENTIAL,
    PATTERN_STRIDED,
    PATTERN_SCATTERED,
    PATTERN_CHASE,
    PATTERNS
};

struct behaviour {
    enum pattern pattern;
    uint64_t stride;    /* 0 unless it is constant */
    uint64_t footprint; /* 0 if unknown */
};

/* How to read part of an object: as an array of `type`, or as the local variable `name`. */
struct reading {
    const char *name;
    const struct type *type;
};

struct spot {
    const struct reading *reading;
    uint64_t offset;
};

struct point {
    uint64_t address;
    uint64_t time; /* since its file's first sample */
};

typedef VEC(struct point) point_list;

/* One instruction's accesses to one object. */
struct use {
    struct use_key {
        struct object *object; /* NULL for samples that have none */
        struct location *location;
    } key;
    uint64_t samples, writes, weight;
    uint32_t size;
    uint32_t halvings; /* of the chance that a point is kept */
    point_list points; /* an even selection of what was seen, in the input where the object is hottest */
    uint64_t points_seen;
    uint64_t last_address, rises, falls; /* from one sample to the next */
    /* Samples in a row on one field, which are yet to be added to it. */
    struct streak {
        struct spot spot; /* within one element */
        uint32_t size, samples, writes;
    } streak;

    struct behaviour behaviour;
    point_list best_points; /* those of an earlier input */
    uint64_t best_points_seen;
    uint64_t unplaced; /* samples that have the object but no address */
    uint32_t hits, votes[PATTERNS], stride_lead;
    struct spot hit_spot; /* the one field that all hits were in, unless `hit_spots_differ` */
    bool hit_spot_known, hit_spots_differ;
    /* For large objects of no known type: all offsets are `first_offset` plus a multiple of `period`. */
    uint64_t untyped, first_offset, period;
};

struct field {
    const char *name; /* "price", "head.next", "local.count"; "+8" where the type is unknown */
    bool typed;
    const struct reading *reading;
    uint64_t offset, size; /* within one element */
    uint64_t samples, writes;
};

struct first_touch {
    struct first_touch_key {
        struct object *object;
        const struct profile_thread *thread;
        const struct location *location;
    } key;
    uint64_t faults;
};

struct object {
    enum stallmap_object_kind kind;
    bool named;
    const char *name, *module;
    const struct profile_thread *thread; /* the owner of a stack or thread-local data */
    const struct frame *site;
    size_t site_count;
    const char *holds;       /* as in struct object_entry */
    const struct type *type; /* NULL if unknown */
    uint64_t extent;         /* the size of its largest block */

    uint64_t samples, writes;
    uint64_t weight, weighed; /* the sum of latencies, and how many samples had one */
    uint64_t by_level[LEVELS], by_tlb[TLB_RESULTS], hitm;
    uint64_t huge_bytes, resident_bytes;
    uint64_t with_node, remote;
    const struct first_touch *first_touch; /* the commonest; NULL if none was sampled */
    uint64_t first_touch_faults;
    struct behaviour behaviour;
    struct use *uses;
    size_t use_count;
    VEC(struct field) fields;

    /* Samples per input file. `least` is among those that have any. */
    struct spread {
        uint64_t counted, least, most;
        size_t inputs, most_in;
        double squares;
    } spread;
};

/* One thread's accesses to some bytes of a contended line. */
struct side {
    const struct profile_thread *thread;
    const struct object *object;
    const struct location *location;
    const char *field; /* as in struct field; NULL if unknown */
    const char *path;  /* the same with array indices: "[3].count" */
    uint64_t offset;   /* within the block or symbol */
    uint32_t line_offset, size;
    bool write, locked;
    uint64_t samples, hits;
};

struct contended_line {
    bool is_false;
    uint64_t address;
    uint64_t samples, meetings, hitm;
    const struct side *sides;
    size_t side_count, thread_count;
};

/* How often two threads were caught on one line at once. */
struct thread_pair {
    struct thread_pair_key {
        const struct profile_thread *first, *second;
    } key;
    uint64_t false_meetings, true_meetings;
};

struct cache_line {
    struct line_key {
        uint64_t number, space;
    } key;
    const struct object *object;
    uint64_t weight;
    uint32_t samples, writes, hitm;
    uint32_t tid; /* 0 if several threads */
};

/* Samples by the node that asked and the node that holds the page. */
struct node_route {
    struct node_route_key {
        const struct object *object; /* NULL for the sum over all */
        uint32_t from, to;
    } key;
    uint64_t samples;
};

struct advice {
    const char
        *kind; /* "false-sharing", "true-sharing", "field-order", "pointer-chase", "stride", "remote" */
    const struct object *object;
    uint64_t samples;
    const char *evidence, *remedy;
};

struct input {
    const char *path; /* NULL for a live recorder */
    int copy;         /* of a pipe's contents; else negative */
    const char *rank, *host;
    uint32_t job_size;
    uint64_t samples;
    const struct object *hottest; /* NULL if none of its samples has an object */
    uint64_t hottest_samples;
    struct totals_entry totals;
};

struct source_version {
    struct source_entry entry; /* keyed by its path */
    bool several;              /* the inputs saw different contents */
};

typedef VEC(const char *) message_list;

struct stallmap_profile {
    struct stallmap_profile_options options;
    struct run_entry run; /* of the first input; `line_size` is never 0 */
    VEC(struct input) inputs;
    struct totals_entry totals; /* summed, but for the longest `elapsed` */
    message_list notes, warnings;

    uint64_t samples, with_address, named;
    uint64_t by_finding[FINDINGS];
    uint64_t by_breakpoint; /* overwritten addresses whose object breakpoints established */
    uint64_t by_level[LEVELS], latency_by_level[LEVELS], weighed_by_level[LEVELS], by_tlb[TLB_RESULTS];
    uint64_t by_latency[LATENCY_BUCKETS]; /* bucket n holds latencies below 2^n */
    uint64_t fetches, watch_hits, hitm;

    VEC(struct object *) objects; /* those with samples come first: `sampled_objects` of them */
    size_t sampled_objects;
    VEC(struct location *) locations;
    VEC(struct profile_thread *) threads;
    size_t sampled_threads;
    VEC(struct use) uses; /* grouped by object */
    VEC(struct contended_line) contended;
    VEC(struct thread_pair) pairs;
    VEC(struct advice) advice;
    VEC(struct cache_line) lines;
    uint64_t line_undercount; /* by how much a line's samples can be short, if rare lines had to be dropped */
    struct table routes;      /* struct node_route */
    struct table first_touches;
    struct table sources; /* struct source_version */

    struct intern_pool pool;
    struct arena arena;
    struct tally *tally;
    bool finished;
};

static inline double share_of(const struct stallmap_profile *profile, uint64_t samples)
{
    return profile->samples ? (double)samples / (double)profile->samples : 0;
}

const char *pattern_name(enum pattern pattern); /* NULL if unknown */
/* NAN if it was not measured. */
double remote_share(const struct object *object);
/* The standard deviation of the samples per input. */
double deviation_over_inputs(const struct stallmap_profile *profile, uint64_t sum, double squares);
/* The smallest cache level, from 1, that holds `bytes`; 4 if none does; 0 if the caches are unknown. */
int cache_level_for(const struct stallmap_profile *profile, uint64_t bytes);

/* One sample with its names looked up. */
struct named_sample {
    const struct sample_entry *entry;
    struct profile_thread *thread;
    struct location *location;
    struct object *object;         /* NULL if it has none */
    const struct reading *reading; /* likewise */
};

/* Reads a finished profile's files again, for each sample. */
int profile_replay(const struct stallmap_profile *profile,
                   int (*take)(void *context, const struct named_sample *sample,
                               struct stallmap_error *error),
                   void *context, struct stallmap_error *error);

#endif
