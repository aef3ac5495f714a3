/* Proves which threads fight over a cache line.
 *
 * A meeting is one thread touching a line, another touching it from a different CPU, and the first coming
 * back, all within a few sampling periods and with a write among them. Threads that take turns never meet.
 * Once a line has meetings, its samples from around that time count as contended. Two threads that met share
 * truly if one writes bytes that the other touches, and falsely if not. */
#ifndef ANALYZE_SHARING_H
#define ANALYZE_SHARING_H

#include "analyze/profile.h"

struct sharing_side {
    struct sharing_side_key {
        struct line_key line;
        struct profile_thread *thread;
        const struct object *object;
        const struct location *location;
        uint32_t line_offset;
        uint16_t size, write;
    } key;
    const struct reading *reading;
    uint64_t address, offset, extent;
    struct sample_sum samples;
    uint64_t seen, hits, hitm; /* `seen` counts the hits too, and the samples of any sampler */
    bool locked;
};

struct meeting {
    struct meeting_key {
        struct line_key line;
        struct thread_pair_key threads; /* no `second` where hardware saw a modified line but not whose */
    } key;
    uint64_t count;
};

struct sharing;

/* Functions that return bool give false when out of memory. */
struct sharing *sharing_new(uint64_t line_size);
void sharing_free(struct sharing *sharing);

void sharing_begin_input(struct sharing *sharing, size_t input, uint64_t period); /* in nanoseconds */
void sharing_prefetch(const struct sharing *sharing, const struct named_sample *sample);
bool sharing_count(struct sharing *sharing, const struct named_sample *sample, bool is_watch_hit);
bool sharing_end_input(struct sharing *sharing);
bool sharing_finish(struct sharing *sharing, struct stallmap_profile *profile);

/* sharing_verdicts.c: fills the profile's contended lines and thread pairs. Reorders both lists. */
bool judge_lines(struct stallmap_profile *profile, struct sharing_side *sides, size_t side_count,
                 struct meeting *meetings, size_t meeting_count);

#endif
