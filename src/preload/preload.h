/* What the parts of the tracker share. It runs inside other people's programs, so it uses libc alone, takes
 * no lock, keeps no descriptor, leaves errno alone and allocates nothing from the program's heap. */
#ifndef PRELOAD_PRELOAD_H
#define PRELOAD_PRELOAD_H

#include "base/util.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <threads.h>

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SMALLEST_PAGE ((uintptr_t)4096)
#define LARGEST_PAGE 65536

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

#pragma GCC visibility push(hidden)

enum thread_mode {
    MODE_NEW,      /* the tracker has not met this thread yet */
    MODE_TRACKING, /* allocations are reported */
    MODE_PASSING,  /* inside the allocator already, or nobody listens */
    MODE_SCRATCH,  /* libc is working for us, and gets `scratch` for a heap */
};

struct scratch {
    char *start;
    size_t used, size;
};

struct thread {
    enum thread_mode mode;
    uint32_t pid, tid; /* under which it was last announced */
    uint32_t ring;     /* 1 more than the index; 0 until it has one */
    uintptr_t stack_start, stack_size;
    uintptr_t frames_end; /* beyond it are only the frames with which libc starts every thread */
    struct scratch *scratch;
    uint64_t forked_at;
    /* For the signal method. */
    int timer; /* 1 more than the kernel's id; 0 for none */
    void *signal_stack;
};

/* The definitions that ours stand in front of. */
struct next_functions {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    size_t (*malloc_usable_size)(void *); /* NULL if the allocator has none */
    void *(*mmap)(void *, size_t, int, int, int, off_t);
    void *(*mremap)(void *, size_t, size_t, int, ...);
    int (*munmap)(void *, size_t);
    int (*pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*thrd_create)(thrd_t *, thrd_start_t, void *);
    int (*pthread_cancel)(pthread_t);
    int (*dlclose)(void *);
    int (*sigaltstack)(const stack_t *, stack_t *);
};

extern __thread struct thread self __attribute__((tls_model("initial-exec")));
extern struct next_functions next;
/* What a thread returns to after a call: MODE_TRACKING for as long as a recorder listens. */
extern _Atomic enum thread_mode resting_mode;
/* The executable has its own malloc, which nothing can stand in front of. */
extern bool allocator_is_built_in;

/* Serves libc while `next` is being looked up. It may free such a block at any later time. */
extern char startup_heap[4096];

/* Starts the tracker if need be, and takes the calling thread out of MODE_NEW unless it is too early. */
void meet_thread(void);
/* Learns the calling thread's stack, if it is the main thread. */
void find_main_stack(void);
/* Reports the calling thread, unless that was done in this process. */
void announce_thread(void);
/* Extends `end`, the limit of what is known to be readable, towards `wanted`, a page at a time. */
uintptr_t probe_stack(uintptr_t end, uintptr_t wanted);
/* Has forks reported, from now on. */
void follow_forks(void);

/* These look up the next definitions for their own files. */
void find_cxx_operators(void);
void find_waiting_calls(void);

#pragma GCC visibility pop

#endif
