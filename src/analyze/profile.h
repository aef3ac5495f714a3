/* A profile: what the analysis found, for the renderers to read. Once it is finished, every list here is
 * hottest first and nothing moves. */
#ifndef ANALYZE_PROFILE_H
#define ANALYZE_PROFILE_H

#include "analyze/advice.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/vec.h"
#include "binary/type.h"
#include "format/entry.h"

enum { LEVELS = STALLMAP_LEVEL_MISSED_L3 + 1, TLB_RESULTS = STALLMAP_TLB_MISS + 1, LATENCY_BUCKETS = 33 };

/* What a hardware sampler measured. Its weights compare only with each other. */
struct hardware_sums {
    struct sample_sum samples, by_level[LEVELS], by_tlb[TLB_RESULTS];
    uint64_t latency, with_latency; /* the sum of latencies, and how many samples had one */
    uint64_t hitm;
    uint64_t latency_by_level[LEVELS], with_latency_by_level[LEVELS];
    double cycles; /* the latencies of all the accesses that the samples stand for */
};

struct profile_thread {
    uint32_t pid, tid;
    const char *name;
    size_t input;
    bool contends; /* it is on a contended line, where a watchpoint may have found it without any sample */
    struct sample_sum samples;
    const struct object *hottest; /* NULL if none of its samples has an object */
    struct sample_sum hottest_samples;
};

/* An instruction, with the caller if it is in a runtime library. */
struct location {
    const char *module, *instruction;
    uint64_t offset;
    const struct frame *frames; /* innermost first */
    size_t frame_count;
    const struct frame *own; /* the innermost frame of the program's own code, else the innermost */
    const char *inside;      /* the library function that `own` called; NULL if none */
    struct sample_sum samples, by_finding[FINDINGS];
    size_t latest_use; /* its row in the tally */
    bool in_focus;
    double unplaced_weight; /* of its latest sample that lacked an address; 0 if none did */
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

static inline bool is_sweep(enum pattern pattern)
{
    return pattern == PATTERN_SEQUENTIAL || pattern == PATTERN_STRIDED;
}

static inline bool is_unordered(enum pattern pattern)
{
    return pattern == PATTERN_SCATTERED || pattern == PATTERN_CHASE;
}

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

/* A byte within an object. `reading` is NULL if its type is unknown. */
struct spot {
    const struct reading *reading;
    uint64_t offset;
};

/* A sampled address, for footprints and heat maps. */
struct point {
    uint64_t address;
    uint64_t time; /* since its file's first sample */
};

typedef VEC(struct point) point_list;

/* One instruction's accesses to one object. What every sample touches comes first, where it is prefetched. */
struct use {
    struct use_key {
        struct object *object; /* NULL for samples that have none */
        struct location *location;
    } key;
    struct sample_sum samples, writes;
    struct sample_sum without_stack; /* which become a call path at the end, to save a search for each */
    uint32_t size;
    bool may_sweep;    /* a burst saw it advance evenly */
    uint8_t halvings;  /* of the chance that a point is kept */
    point_list points; /* an even selection of what was seen, in the input where the object is hottest */
    uint64_t last_address, rises, falls; /* from one sample to the next */
    /* Samples in a row on one field, which are yet to be added to it. */
    struct streak {
        struct spot spot; /* within one element */
        uint32_t size;
        struct sample_sum samples, writes;
    } streak;

    struct behaviour behaviour;
    uint64_t latency;
    double cycles;              /* as in struct hardware_sums */
    point_list earlier_points;  /* of the hottest input before the one in hand */
    struct sample_sum unplaced; /* samples that have the object but no address */
    uint32_t hits, votes[PATTERNS], stride_lead;
    struct spot hit_spot; /* the one field that all hits were in, unless `hit_spots_differ` */
    bool hit_spot_known, hit_spots_differ;
    /* For large objects of no known type: all offsets are `first_offset` plus a multiple of `period`. */
    struct sample_sum untyped;
    uint64_t first_offset, period;
};

/* A load that overwrote its address, with samples that breakpoints could give to no object. */
static inline bool is_unowned_load(const struct use *use)
{
    return !use->key.object && use->unplaced.count && use->key.location->bursts;
}

/* Breakpoints saw that instruction at this use's object, so the time of an unowned load may be its. */
static inline bool is_candidate_at(const struct use *use, const struct location *location)
{
    return use->key.location == location && use->key.object && use->hits;
}

#define HOT_FIELD 0.05 /* of its object's samples */

/* Plain stores count less: they are placed only roughly, and often just fill the object once. */
#define STORE_WEIGHT 0.125

struct field {
    const char *name; /* "price", "head.next", "local.count"; "+8" where the type is unknown */
    bool typed;
    const struct reading *reading;
    uint64_t offset, size; /* within one element */
    struct sample_sum samples, writes;
    struct hardware_sums *hardware; /* NULL if it has none */
};

struct first_touch {
    struct first_touch_key {
        struct object *object;
        const struct profile_thread *thread;
        const struct location *location;
    } key;
    uint64_t faults;
};

/* One call chain of a site, innermost first, or the address of a global. */
struct object_origin {
    const struct object_origin *other;
    const struct linked_place *places;
    size_t place_count;
};

struct input_weight {
    const struct input_weight *earlier;
    size_t input;
    double weight;
};

struct object {
    enum stallmap_object_kind kind;
    bool listed; /* it has samples, or the kernel did work for it that is worth telling */
    const char *name, *module;
    /* The expression that holds it, its part up to the last member ("mesh->"), and the function whose local
     * it begins with. Each is NULL if unknown. */
    const char *variable, *owner, *declared_in;
    const char *variable_type; /* as it is declared */
    const char *label;         /* what reports call it */
    /* For one type's part of a pool: the site's own object, which may be itself, and the site's name. */
    struct object *pool;
    const char *pool_name;
    const struct profile_thread *thread; /* the owner of a stack or thread-local data */
    const struct frame *site;
    size_t site_count;
    uint32_t name_from;                  /* as in struct object_entry */
    const struct object_origin *origins; /* what finds it in another run; NULL if nothing does */
    const char *holds;                   /* as in struct object_entry */
    const struct type *type;             /* NULL if unknown */
    uint64_t extent;                     /* the size of its largest block */
    struct sample_sum samples, writes;   /* prefetched together with `extent` */
    uint64_t allocated_bytes, blocks;    /* the most that its site held at once; 0 if unknown */
    size_t number;                       /* in the order of definition */
    size_t position;                     /* in `objects`, once the profile is finished */
    bool named;
    bool scaled; /* some of its time was in blocks that the tracker skipped */

    /* Of all CPU time: waiting at it, and the kernel's work on its pages. */
    double weight;
    double fault_weight, kernel_weight; /* the parts of it in page faults, and in the kernel for any reason */
    double release_weight;              /* the part in giving its pages back */
    const struct location *hottest;     /* where most of that was; NULL if it has none */
    double queued_weight;               /* of stores to other data that may be waiting behind its misses */
    uint64_t faults, repeated_faults;
    double repeated_share;            /* of its faults: those that bring back pages which it had before */
    const struct object_group *group; /* NULL if it has no weight */
    double bytes_per_second;          /* while it is swept, by all threads; 0 if unknown */
    uint32_t sweepers;                /* the threads that do that at once */
    struct hardware_sums hardware;
    uint64_t huge_bytes, resident_bytes;
    struct sample_sum with_node, remote;
    const struct first_touch *first_touch; /* the commonest; NULL if none was sampled */
    uint64_t first_touch_faults;
    struct behaviour behaviour;
    struct use *uses;
    size_t use_count;
    VEC(struct field) fields;
    uint64_t hot_bytes; /* in the hot fields of one element */

    /* Samples per input file. `least` is among those that have any. */
    struct spread {
        struct sample_sum counted, least, most;
        size_t inputs, most_in;
        const struct input_weight *per_input; /* the last first; only inputs that have any */
        double squares;                       /* of the weights */
    } spread;
};

static inline bool is_refaulted(const struct object *object)
{
    return object->repeated_share >= 0.5;
}

/* The time of its own accesses, without the kernel's work on its pages. */
static inline double data_weight(const struct object *object)
{
    return MAX(object->weight - object->kernel_weight, 0);
}

/* Objects that the summary shows as one row, with their figures added up. */
struct object_group {
    enum group_kind { GROUP_OF_ONE, GROUP_MEMBERS, GROUP_SCRATCH, GROUP_STACKS } kind;
    const char *owner; /* as in struct object; of scratch arrays, their function */
    struct object **objects;
    size_t count;
    double weight, kernel_weight;
    uint64_t faults, repeated_faults;
    uint64_t bytes;             /* the most that they hold; 0 if that is unknown of one */
    struct behaviour behaviour; /* the hottest one's pattern, and the footprint of them all */
};

/* One thread's accesses to some bytes of a contended line. */
struct side {
    const struct profile_thread *thread;
    const struct object *object;
    const struct location *location;
    const char *field; /* as in struct field; NULL if unknown */
    const char *path;  /* the same with array indices: "[3].count" */
    uint64_t offset;   /* within the block or symbol */
    uint32_t block;    /* from 1, where the line holds several blocks of one name; else 0 */
    uint32_t line_offset, size;
    bool write, locked;
    uint64_t samples, hits;
};

/* Where its block or symbol begins, from the start of the line. */
static inline int64_t block_start(const struct side *side)
{
    return (int64_t)side->line_offset - (int64_t)side->offset;
}

static inline bool in_one_block(const struct side *a, const struct side *b)
{
    return a->object == b->object && block_start(a) == block_start(b);
}

struct contended_line {
    bool is_false;
    uint64_t address;
    struct sample_sum samples;
    double queued_weight; /* of stores to other data that may be waiting behind this line's */
    uint64_t meetings, hitm;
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
    struct sample_sum samples;
    uint64_t latency;
    uint32_t writes, hitm;
    uint32_t tid; /* 0 if several threads */
};

/* Samples by the node that asked and the node that holds the page. */
struct node_route {
    struct node_route_key {
        const struct object *object; /* NULL for the sum over all */
        uint32_t from, to;
    } key;
    struct sample_sum samples;
};

/* What took some of the samples. */
struct sampler {
    enum stallmap_method method;
    enum stallmap_unit unit;
    const char *event; /* as an imported file names it; else NULL */
    bool sees_kernel;
    bool primary;        /* shares come from it; each input has one at most */
    bool shows_sharing;  /* its addresses are evidence of sharing */
    bool gives_hardware; /* levels, latencies and TLB results come from it */
    uint64_t period;     /* the weight of samples that have none */
    uint64_t samples;
};

struct input {
    const char *path; /* NULL for a live recorder */
    int copy;         /* of a pipe's contents; else negative */
    const char *rank, *host;
    uint32_t job_size;
    const struct sampler *primary; /* NULL if it has none */
    struct sample_sum samples;
    const struct object *hottest; /* NULL if none of its samples has an object */
    struct sample_sum hottest_samples;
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

    VEC(struct sampler *) samplers; /* of all inputs */
    const struct sampler *primary;  /* the first primary one; NULL if there are no samples */

    struct sample_sum samples, with_address, by_finding[FINDINGS];
    uint64_t named;
    uint64_t by_breakpoint; /* overwritten addresses whose object breakpoints established */
    struct hardware_sums hardware;
    struct sample_sum by_latency[LATENCY_BUCKETS]; /* bucket n holds latencies below 2^n */
    uint64_t watch_hits;
    bool shared_one_cpu; /* the busy threads did, so sharing could not show */

    VEC(struct object *) objects; /* those with samples come first: `sampled_objects` of them */
    size_t sampled_objects;
    size_t listed_objects; /* those, and the other listed ones after them */
    VEC(struct object_group) groups;
    VEC(struct call_path) paths;
    function_list functions;
    struct time_division time;
    VEC(struct location *) locations;
    VEC(struct profile_thread *) threads;
    size_t listed_threads; /* the first ones: those that have samples or contend */
    VEC(struct use) uses;  /* grouped by object */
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

static inline double seconds_in(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)SECOND;
}

/* Of the samples in user mode. */
static inline double share_of(const struct stallmap_profile *profile, struct sample_sum samples)
{
    return fraction_of(profile->samples, samples);
}

/* Of all CPU time, the kernel's included. */
static inline double time_share(const struct stallmap_profile *profile, double weight)
{
    return profile->time.total > 0 ? weight / profile->time.total : 0;
}

/* Samples came by a clock, so their shares are shares of time. */
static inline bool samples_time(const struct stallmap_profile *profile)
{
    return !profile->primary || profile->primary->unit == STALLMAP_UNIT_CPU_TIME;
}

const char *pattern_name(enum pattern pattern); /* NULL if unknown */
/* What a thread touched on a contended line: "stats.hits", "new_slots:31[1]", "table+8". */
struct short_text side_text(const struct side *side);
/* The innermost frame of a site that is not a wrapper such as xmalloc. */
size_t first_telling_frame(const struct object *object);

/* Adds up the figures of some objects, hottest first. The result points to `objects`. */
struct object_group group_of(const struct stallmap_profile *profile, enum group_kind kind,
                             struct object **objects, size_t count);

/* Whether a user's word or shell pattern is its name, its variable or a function of its site. */
bool object_is_meant(const struct object *object, const char *pattern);

/* One sample with its names looked up. */
struct named_sample {
    const struct sample_entry *entry;
    struct sampler *sampler; /* NULL unless it is an ENTRY_SAMPLE */
    struct profile_thread *thread;
    const struct stack_node *stack; /* NULL if it has none */
    struct location *location;
    struct object *object;         /* likewise */
    const struct reading *reading; /* likewise */
    struct object *next_object;    /* likewise */
    double weight;                 /* in its sampler's unit */
    struct sample_sum sum;         /* what it adds to shares: nothing unless its sampler is primary */
};

/* Reads a finished profile's files again, for each sample. */
int profile_replay(const struct stallmap_profile *profile,
                   int (*take)(void *context, const struct named_sample *sample,
                               struct stallmap_error *error),
                   void *context, struct stallmap_error *error);

#endif
