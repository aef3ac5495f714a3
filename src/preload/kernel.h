/* The tracker's one way into the kernel. It makes no call that the program has forbidden itself, and avoids
 * libc's wrappers, which set errno, are cancellation points and may have been replaced. */
#ifndef PRELOAD_KERNEL_H
#define PRELOAD_KERNEL_H

#include "preload/preload.h"

#include <linux/filter.h>
#include <sys/syscall.h>

enum { CALL_ARGUMENTS = 6 };

/* Both return a negative errno value on failure. The first is for calls that the program itself asks for. */
long kernel_call_unchecked(long number, const long arguments[CALL_ARGUMENTS]);
long kernel_call(long number, const long arguments[CALL_ARGUMENTS]);

#define SIX_ARGUMENTS(a, b, c, d, e, f, ...)                                                                 \
    ((const long[]){(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)})
#define ARGUMENTS(...) SIX_ARGUMENTS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL(name, ...) kernel_call(SYS_##name, ARGUMENTS(__VA_ARGS__))

static inline long as_libc_returns(long result)
{
    enum { LARGEST_ERRNO = 4095 };
    if (result >= 0 || result < -LARGEST_ERRNO)
        return result;
    errno = (int)-result;
    return -1;
}

/* For a call that libc or the kernel would make on our behalf. Its arguments are taken to be 0. */
bool kernel_allows(long number);

/* Obeys a seccomp filter from now on, as well as the earlier ones. Returns it for kernel_drop_filter. */
struct seccomp_rules *kernel_add_filter(const struct sock_filter *code, size_t length);
void kernel_drop_filter(struct seccomp_rules *rules);

/* Extends `end`, the limit of what is known to be readable, towards `wanted`, a page at a time. */
uintptr_t probe_readable(uintptr_t end, uintptr_t wanted);

#endif
