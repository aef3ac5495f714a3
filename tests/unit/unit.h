/* cmocka with the headers that it needs first, and a seeded generator for property tests. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own; fail_msg no longer works, so use an assertion */

#define SKIP_BECAUSE(reason) (print_message("skipped: %s\n", reason), skip())

/* Asks the kernel itself, so that no fault of the library's can look like a reason to skip. */
static inline void need_perf_events(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .exclude_kernel = 1};
    if (close((int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)) != 0)
        SKIP_BECAUSE("the kernel refuses perf_event_open");
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (*seed >> 16) % limit;
}

#endif
