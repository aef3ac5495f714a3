#include "analyze/statistics.h"

#include <math.h>

/* Successive looks share most of their values, so together they are as risky as this many independent ones.
 * tests/unit/test_statistics.c simulates it. */
#define INDEPENDENT_LOOKS 12

enum { MOST_FREEDOM = 1000 }; /* from here on Student's distribution is as good as normal */

void series_add(struct series *series, double value)
{
    double before = series->mean;
    series->mean += (value - before) / (double)++series->count;
    series->squares += (value - before) * (value - series->mean);
}

struct estimate mean_of(const struct series *series)
{
    double count = (double)series->count;
    return (struct estimate){series->mean, count > 1 ? series->squares / (count - 1) / count : INFINITY,
                             fmax(count - 1, 1)};
}

/* With Welch's degrees of freedom. */
struct estimate difference_between(struct estimate earlier, struct estimate later)
{
    double variance = earlier.variance + later.variance;
    double doubt = pow(earlier.variance, 2) / earlier.freedom + pow(later.variance, 2) / later.freedom;
    return (struct estimate){later.value - earlier.value, variance,
                             doubt > 0 && isfinite(doubt) ? variance * variance / doubt : INFINITY};
}

/* The chance that Student's t is within tan(angle) * sqrt(freedom) of 0, by its finite series. */
static double chance_within(double angle, int freedom)
{
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (int power = freedom % 2; power <= freedom - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double student_quantile(double risk, int freedom)
{
    double low = 0, high = M_PI_2;
    while (high - low > 1e-9) {
        double middle = (low + high) / 2;
        *(chance_within(middle, freedom) < 1 - risk ? &low : &high) = middle;
    }
    return tan(high) * sqrt(freedom);
}

struct interval interval_of(struct estimate estimate, double risk)
{
    int freedom = (int)fmax(1, fmin(estimate.freedom + 1e-9, MOST_FREEDOM));
    double margin = student_quantile(risk, freedom) * sqrt(estimate.variance);
    return (struct interval){estimate.value - margin, estimate.value + margin};
}

struct interval running_interval(const struct series *series, double risk)
{
    return series->count < FIRST_LOOK ? (struct interval){-INFINITY, INFINITY}
                                      : interval_of(mean_of(series), risk / INDEPENDENT_LOOKS);
}
