/* Small helpers that everything uses. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

/* Released when the variable leaves its scope. */
#define AUTO_FREE __attribute__((cleanup(free_pointed_to)))
#define AUTO_CLOSE __attribute__((cleanup(close_pointed_to)))

/* In a function whose variable arguments follow `format`. The new string is NULL when out of memory. */
#define WITH_ARGUMENTS(format, call)                                                                         \
    ({                                                                                                       \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        __auto_type result_ = call;                                                                          \
        va_end(arguments);                                                                                   \
        result_;                                                                                             \
    })
#define FORMAT_INTO(array, format) WITH_ARGUMENTS(format, vsnprintf(array, sizeof(array), format, arguments))
#define FORMAT_NEW(format)                                                                                   \
    ({                                                                                                       \
        char *new_;                                                                                          \
        WITH_ARGUMENTS(format, vasprintf(&new_, format, arguments)) < 0 ? NULL : new_;                       \
    })

static inline void free_pointed_to(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_pointed_to(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline uint64_t timespec_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_nanoseconds(now);
}

static inline uint64_t monotonic_now(void)
{
    return clock_now(CLOCK_MONOTONIC);
}

/* Unlike the time of day, this does not grow when others compete for the CPU. */
static inline uint64_t thread_cpu_time(void)
{
    return clock_now(CLOCK_THREAD_CPUTIME_ID);
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *file_name_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

ALWAYS_INLINE void prefetch_bytes(const void *start, size_t size)
{
    for (size_t at = 0; at < size; at += 64)
        __builtin_prefetch((const char *)start + at);
    __builtin_prefetch((const char *)start + size - 1);
}

/* For qsort comparators: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t distance_between(uint64_t first, uint64_t second)
{
    return MAX(first, second) - MIN(first, second);
}

#endif
