/* The definitions that the tracker's own stand in front of. */
#ifndef PRELOAD_NEXT_H
#define PRELOAD_NEXT_H

#include "preload/preload.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>

// clang-format off
#define EACH_MEMORY_CALL(X) \
    X(malloc) X(free) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign) X(valloc) X(pvalloc) \
    X(mmap) X(mremap) X(munmap)
#define EACH_OTHER_CALL(X) \
    X(pthread_create) X(thrd_create) X(pthread_cancel) X(dlopen) X(dlclose) X(sigaltstack) X(prctl) X(syscall)
#define EACH_WAITING_CALL(X) \
    X(sigsuspend) X(ppoll) X(__ppoll_chk) X(pselect) X(epoll_pwait) X(epoll_pwait2) X(sigwait) X(sigwaitinfo) \
    X(sigtimedwait) X(signalfd)
/* C++'s new and delete, by mangled name. */
#define EACH_NEW(X) \
    X(_Znwm) X(_ZnwmRKSt9nothrow_t) X(_ZnwmSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(_Znam) X(_ZnamRKSt9nothrow_t) X(_ZnamSt11align_val_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define EACH_DELETE(X) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvSt11align_val_t) X(_ZdaPvmSt11align_val_t)
// clang-format on

struct cxx_operator {
    void *function; /* NULL if the program started without a C++ runtime */
    bool bypasses_malloc;
};

// NOLINTBEGIN(bugprone-macro-parentheses): these declare members
#define TYPED(name) __typeof__(name) *name;
#define UNTYPED(name) void *name;
#define OPERATOR(name) struct cxx_operator name;
// NOLINTEND(bugprone-macro-parentheses)

extern struct next_functions {
    EACH_MEMORY_CALL(TYPED)
    EACH_OTHER_CALL(TYPED)
    EACH_WAITING_CALL(UNTYPED)
    EACH_NEW(OPERATOR)
    EACH_DELETE(OPERATOR)
} next HIDDEN;

/* The executable has its own malloc, which nothing can stand in front of. */
extern bool allocator_is_built_in HIDDEN;

/* The lookups may allocate. */
void find_next_functions(void);

#endif
