/* Tells a ratio from noise, for `diff` and `try`. Ratios are kept as logarithms, whose errors add. */
#ifndef ANALYZE_STATISTICS_H
#define ANALYZE_STATISTICS_H

#include "base/series.h"

struct estimate {
    double value;
    double variance; /* of `value`; infinite if it is unknown */
    double freedom;  /* the degrees of freedom behind the variance; infinite if that is exact */
};

struct interval {
    double low, high;
};

struct estimate mean_of(const struct series *series);
/* `later` less `earlier`, which are independent. */
struct estimate difference_between(struct estimate earlier, struct estimate later);

/* Misses the true value with a chance of `risk`. */
struct interval interval_of(struct estimate estimate, double risk);

/* An interval for a series that is looked at again after each value, from FIRST_LOOK values to LAST_LOOK. The
 * chance that any of those intervals misses is `risk`, so the series may stop whenever one is clear. */
enum { FIRST_LOOK = 3, LAST_LOOK = 200 };
struct interval running_interval(const struct series *series, double risk);

#endif
