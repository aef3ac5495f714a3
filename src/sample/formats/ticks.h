/* The kernel's relation between a hardware counter (the TSC, or Arm's generic timer) and the time of
 * samples, as a ring's first page and perf.data's TIME_CONV record give it. */
#ifndef SAMPLE_FORMATS_TICKS_H
#define SAMPLE_FORMATS_TICKS_H

#include <stdint.h>

struct tick_scale {
    uint64_t shift, multiplier, zero;
    uint64_t cycles, mask; /* for a counter of under 64 bits; `mask` is 0 otherwise */
};

static inline uint64_t ticks_to_time(const struct tick_scale *scale, uint64_t ticks)
{
    if (scale->mask)
        ticks = scale->cycles + ((ticks - scale->cycles) & scale->mask);
    return scale->zero + (uint64_t)((unsigned __int128)ticks * scale->multiplier >> (scale->shift & 63));
}

#endif
