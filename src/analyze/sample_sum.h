/* Some samples, added up. */
#ifndef ANALYZE_SAMPLE_SUM_H
#define ANALYZE_SAMPLE_SUM_H

#include "base/util.h"

/* Shares come from the weight. The count tells how much evidence there is. */
struct sample_sum {
    uint64_t count;
    double weight;
};

static inline void sum_add(struct sample_sum *sum, struct sample_sum more)
{
    sum->count += more.count;
    sum->weight += more.weight;
}

static inline struct sample_sum sum_minus(struct sample_sum whole, struct sample_sum part)
{
    return (struct sample_sum){whole.count - part.count, MAX(whole.weight - part.weight, 0)};
}

/* For sorting: the heavier comes first. */
static inline int compare_heat(struct sample_sum a, struct sample_sum b)
{
    return COMPARE(b.weight, a.weight);
}

static inline double fraction_of(struct sample_sum whole, struct sample_sum part)
{
    return whole.weight > 0 ? part.weight / whole.weight : 0;
}

#endif
