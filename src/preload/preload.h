/* What the parts of the tracker share. It runs inside other people's programs, so it uses libc alone, takes
 * no lock, keeps no descriptor, leaves errno alone and allocates nothing from the program's heap. */
#ifndef PRELOAD_PRELOAD_H
#define PRELOAD_PRELOAD_H

#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SMALLEST_PAGE ((uintptr_t)4096)
#define LARGEST_PAGE 65536
#define HUGE_PAGE ((uintptr_t)2 << 20)

/* Restores errno at the end of the scope. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) int errno_before = errno

static inline void restore_errno(const int *before)
{
    errno = *before;
}

/* Returns false if the text had to be cut. */
static inline bool copy_text(char *buffer, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(buffer, text, length);
    buffer[length] = '\0';
    return !text[length];
}

#endif
