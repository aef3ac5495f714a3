/* The part of a profile that accounts for all CPU time: by call stack and by kind of work. */
#ifndef ANALYZE_CALL_PATHS_H
#define ANALYZE_CALL_PATHS_H

#include "analyze/sample_sum.h"
#include "base/vec.h"
#include "binary/frame.h"

/* One call in a call stack. Stacks that begin alike share their outer calls. */
struct stack_node {
    const struct stack_node *caller; /* NULL for the outermost that is known */
    const struct location *location;
    bool cut;      /* the stack goes on beyond that one */
    bool in_fault; /* it or a caller is the kernel's handler of page faults */
    bool in_focus;
};

/* The parts into which all CPU time is divided. */
enum time_part {
    TIME_DATA,
    TIME_PAGE_FAULTS,
    TIME_KERNEL,
    TIME_ALLOCATOR,
    TIME_SPINNING,
    TIME_COMPUTE,
    TIME_PROFILER,
    TIME_UNKNOWN,
    TIME_PARTS
};

/* All the time that was spent in one way, at one instruction and object, under one call stack. */
struct call_path {
    struct call_path_key {
        const struct stack_node *stack; /* NULL if there is none */
        struct location *location;
        struct object *object; /* NULL if there is none */
        uint64_t part;         /* enum time_part */
    } key;
    struct sample_sum samples;           /* those that `share_of` takes */
    double weight;                       /* theirs and the kernel's, measured or estimated */
    uint64_t untimed_faults, new_faults; /* whose time no sample saw; of the input in hand */
};

/* Time inside the allocator or in a spin loop is not an object's, even where it has one. */
static inline bool is_objects_time(const struct call_path *path)
{
    return path->key.object && (path->key.part == TIME_DATA || path->key.part == TIME_PAGE_FAULTS ||
                                path->key.part == TIME_KERNEL);
}

struct hot_function {
    const char *name;
    const struct location *hottest;
    double weight;
};
typedef VEC(struct hot_function) function_list;

/* Where all CPU time went, in the weights of the primary sampler. */
struct time_division {
    double parts[TIME_PARTS], total;
    double seconds;  /* NAN if unknown */
    bool known;      /* the samples are time */
    bool by_latency; /* they are not, and call paths are weighed by their latency */
    bool estimated;  /* the kernel's part comes from system time and the number of faults */

    bool without_kernel; /* nothing is known of that part */
    double focus_share;  /* of the whole profile */
    uint64_t kernel_samples, faults;
    bool faults_located, kernel_located; /* so an object without any had none */
    double memory_share; /* beyond L2, in page faults or in the allocator; NAN if that cannot be told */
};

enum { PATH_FRAMES_MAX = 1024 };

/* Fills `frames` with a path's frames, outermost first, and gives their number. If there are more than
 * `most`, or the stack was cut when it was taken, sets `*cut`. */
size_t path_frames(const struct call_path *path, const struct frame **frames, size_t most, bool *cut);

#endif
