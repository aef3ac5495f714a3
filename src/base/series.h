/* A running mean and variance, by Welford's method. A zeroed series is empty. */
#ifndef BASE_SERIES_H
#define BASE_SERIES_H

#include <math.h>
#include <stddef.h>

struct series {
    size_t count;
    double mean, squares; /* of the differences from the mean */
};

static inline void series_add(struct series *series, double value)
{
    double before = series->mean;
    series->mean += (value - before) / (double)++series->count;
    series->squares += (value - before) * (value - series->mean);
}

/* The sample standard deviation; NAN with fewer than two values. */
static inline double series_deviation(const struct series *series)
{
    return series->count > 1 ? sqrt(series->squares / (double)(series->count - 1)) : NAN;
}

#endif
