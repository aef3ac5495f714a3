/* cmocka with the headers that it needs first, and a seeded generator for property tests. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own; fail_msg no longer works, so use an assertion */

#define SKIP_BECAUSE(reason) (print_message("skipped: %s\n", reason), skip())

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (*seed >> 16) % limit;
}

#endif
