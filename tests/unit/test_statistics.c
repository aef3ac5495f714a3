/* The intervals of `diff` and `try`, against printed tables and simulation. */
#include "unit.h"

#include "analyze/statistics.h"

#include <math.h>

static double random_normal(uint64_t *seed)
{
    double first = (double)(random_below(seed, 1u << 30) + 1) / (1u << 30);
    double second = (double)random_below(seed, 1u << 30) / (1u << 30);
    return sqrt(-2 * log(first)) * cos(2 * M_PI * second);
}

static void margins_agree_with_students_table(void **state)
{
    (void)state;
    static const double table[][3] = {{1, 0.05, 12.706}, {2, 0.01, 9.925},   {3, 0.001, 12.924},
                                      {9, 0.05, 2.262},  {30, 0.001, 3.646}, {INFINITY, 0.01, 2.576}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        struct interval interval = interval_of((struct estimate){10, 4, table[i][0]}, table[i][1]);
        assert_float_equal((interval.high - 10) / 2, table[i][2], 0.006);
        assert_float_equal(interval.low + interval.high, 20, 1e-5);
    }
}

static void two_means_are_compared_as_welch_does(void **state)
{
    (void)state;
    struct series narrow = {0}, wide = {0};
    for (int i = 1; i <= 5; i++) {
        series_add(&narrow, 1e9 + i);
        series_add(&wide, 1e9 + 3 * i);
    }
    struct estimate difference = difference_between(mean_of(&narrow), mean_of(&wide));
    assert_float_equal(difference.value, 6, 1e-5);
    assert_float_equal(difference.variance, 0.5 + 4.5, 1e-5);
    assert_float_equal(difference.freedom, 25 / (0.25 / 4 + 20.25 / 4), 1e-4);
}

static void looking_after_every_run_keeps_to_the_risk(void **state)
{
    (void)state;
    enum { TRIALS = 20000 };
    /* The margin depends on the count alone, in units of the standard error. */
    double margins[LAST_LOOK + 1];
    for (size_t count = FIRST_LOOK; count <= LAST_LOOK; count++)
        margins[count] =
            running_interval(&(struct series){count, 0, (double)(count * (count - 1))}, 0.02).high;
    uint64_t seed = 1;
    int misses = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct series series = {0};
        int missed = 0;
        while (series.count < LAST_LOOK) {
            series_add(&series, random_normal(&seed));
            missed |= series.count >= FIRST_LOOK &&
                      fabs(series.mean) > margins[series.count] * sqrt(mean_of(&series).variance);
        }
        misses += missed;
    }
    assert_in_range(misses, TRIALS / 100, TRIALS / 50);
    assert_true(isinf(running_interval(&(struct series){FIRST_LOOK - 1, 0, 0}, 0.02).high));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(margins_agree_with_students_table),
        cmocka_unit_test(two_means_are_compared_as_welch_does),
        cmocka_unit_test(looking_after_every_run_keeps_to_the_risk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
