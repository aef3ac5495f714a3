/* Keeps the search for variables to a share of the time that passes. */
#ifndef RESOLVE_NAMING_BUDGET_H
#define RESOLVE_NAMING_BUDGET_H

#include "base/util.h"

/* Zeroed at the start. */
struct naming_budget {
    uint64_t first_time, spent;
};

/* Some time is granted at once, so that a short run gets names. Work that matters more may use `times` the
 * budget. */
static inline bool naming_budget_allows(struct naming_budget *budget, uint64_t now, uint64_t times)
{
    enum { SHARE_DIVISOR = 250, INITIAL_MILLISECONDS = 35 };
    budget->first_time = budget->first_time ?: now;
    uint64_t passed = now - MIN(now, budget->first_time);
    return budget->spent / times < INITIAL_MILLISECONDS * MILLISECOND + passed / SHARE_DIVISOR;
}

#endif
