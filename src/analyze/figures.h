/* Figures that follow from a finished profile. Advice and every report take them from here, so that they
 * agree. Those that are a double are NAN if they were not measured. */
#ifndef ANALYZE_FIGURES_H
#define ANALYZE_FIGURES_H

#include "analyze/profile.h"

#include <math.h>

/* The smallest cache level, from 1, that holds `bytes`; 4 if none does; 0 if the caches are unknown. */
int cache_level_for(const struct stallmap_profile *profile, uint64_t bytes);

/* Of all its blocks, or of its symbol; 0 if unknown. */
static inline uint64_t known_size(const struct object *object)
{
    bool is_symbol = object->kind == STALLMAP_OBJECT_GLOBAL || object->kind == STALLMAP_OBJECT_TLS;
    return object->allocated_bytes ? object->allocated_bytes : is_symbol ? object->extent : 0;
}

/* Both are false if the caches are unknown. */
static inline bool fits_l2(const struct stallmap_profile *profile, uint64_t bytes)
{
    int level = cache_level_for(profile, bytes);
    return level == 1 || level == 2;
}

static inline bool exceeds_l2(const struct stallmap_profile *profile, uint64_t bytes)
{
    return cache_level_for(profile, bytes) > 2;
}

/* What some of an object's samples cost, in the weights of call paths, and as a share of all CPU time. */
double cost_of(const struct stallmap_profile *profile, const struct object *object,
               struct sample_sum samples);
double cost_share(const struct stallmap_profile *profile, const struct object *object,
                  struct sample_sum samples);
/* As share_of, but of the latency where that ranks the objects. */
double ranking_share(const struct stallmap_profile *profile, const struct object *object,
                     struct sample_sum samples);
/* A field's part of what its object costs, and its share of all CPU time. */
double field_part(const struct stallmap_profile *profile, const struct object *object,
                  const struct field *field);
double field_time_share(const struct stallmap_profile *profile, const struct object *object,
                        const struct field *field);

double remote_share(const struct object *object);
double huge_page_share(const struct object *object);
/* Plain stores take most of its time, which a timer can only place roughly. */
bool is_approximate(const struct stallmap_profile *profile, const struct object *object);
/* That, or its time was scaled up or is mostly an estimate of the kernel's. */
bool has_rough_time(const struct stallmap_profile *profile, const struct object *object);

/* The share by which profiling slowed the program. */
double estimated_overhead(const struct stallmap_profile *profile);
/* Little time goes to memory, and there is no advice on it. */
bool memory_is_no_problem(const struct stallmap_profile *profile);

/* An object's samples per input. Inputs can be sampled at different rates, so these have its mean weight. */
struct per_input {
    uint64_t least, most;
    double mean, imbalance; /* the most over the mean */
};

struct per_input per_input_of(const struct stallmap_profile *profile, const struct object *object);
/* How many times the mean of `all` one input has. */
double times_mean(const struct stallmap_profile *profile, struct sample_sum all, struct sample_sum one);
/* The standard deviation of the weight per input. */
double deviation_over_inputs(const struct stallmap_profile *profile, double sum, double squares);
/* NULL if the ranks are even enough. */
const struct object *most_uneven_object(const struct stallmap_profile *profile);

#endif
