/* Takes up the plan, at the library's constructor or at the first call from an earlier one. */
#ifndef REMEDY_START_H
#define REMEDY_START_H

#include "remedy/process.h"

extern bool has_allocated __attribute__((visibility("hidden")));
bool before_first_allocation(void);

/* False for a call that our own start makes, which is then to fail. */
INLINE bool ready_to_allocate(void)
{
    return LIKELY(has_allocated) || before_first_allocation();
}

#endif
