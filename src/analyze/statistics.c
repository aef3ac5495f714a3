#include "analyze/statistics.h"

#include <math.h>

/* The first looks take much of the risk, so that a large effect shows in few values. Later ones overlap so
 * much that a fixed part for each is enough: tests/unit/test_statistics.c simulates it. */
#define FIRST_PART_OF_RISK 0.4
#define LATER_PART_OF_RISK 0.02
#define LEAST_FIRST_DEVIATION 0.1 /* three values often agree by luck */

enum { MOST_FREEDOM = 1000 }; /* from here on Student's distribution is as good as normal */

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
    if (series->count < FIRST_LOOK)
        return (struct interval){-INFINITY, INFINITY};
    struct estimate estimate = mean_of(series);
    if (series->count == FIRST_LOOK)
        estimate.variance = fmax(estimate.variance, pow(LEAST_FIRST_DEVIATION, 2) / FIRST_LOOK);
    double look = (double)(series->count - FIRST_LOOK + 1);
    return interval_of(estimate, risk * fmax(FIRST_PART_OF_RISK / pow(look, 1.5), LATER_PART_OF_RISK));
}
