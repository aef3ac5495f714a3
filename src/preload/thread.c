#include "preload/thread.h"

#include "preload/kernel.h"
#include "preload/sampling.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#define LARGEST_MAIN_STACK (UINT64_C(4) << 30)

/* pthread_getattr_np would parse /proc/self/maps for this. The program's path is the topmost thing on it. */
void find_main_stack(void)
{
    static bool found;
    if (found || SYSTEM_CALL(gettid, 0) != reporting_pid())
        return;
    found = true;
    extern void *__libc_stack_end;
    const char *path = (const char *)getauxval(AT_EXECFN);
    uintptr_t top = MAX(path ? (uintptr_t)path + strlen(path) : 0, (uintptr_t)__libc_stack_end);
    struct rlimit limit = {0};
    if (SYSTEM_CALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit) != 0)
        return;
    self.stack.size = MIN(limit.rlim_cur, LARGEST_MAIN_STACK);
    self.stack.start = roundup(top, (size_t)getpagesize()) - self.stack.size;
    self.stack.frames_end = (uintptr_t)__libc_stack_end;
}

void find_thread_stack(void)
{
    enum thread_mode mode = self.mode;
    self.mode = MODE_PRIVATE;
    pthread_attr_t attributes;
    if (kernel_allows(SYS_sched_getaffinity) && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start = NULL;
        pthread_attr_getstack(&attributes, &start, &self.stack.size);
        self.stack.start = (uintptr_t)start;
        pthread_attr_destroy(&attributes);
    }
    self.mode = mode;
}

void report_stack(void)
{
    if (self.stack.size && self.tid)
        report(REPORT_THREAD_STACK, self.stack.start, self.stack.size, self.tid);
}

void announce_thread(void)
{
    if (resting_mode != MODE_TRACKING || self.pid == reporting_pid())
        return;
    KEEP_ERRNO;
    uint64_t pid = reporting_pid();
    uint64_t parent = self.pid ? (uint64_t)self.pid << 32 | self.tid : pid << 32 | pid;
    self.pid = (uint32_t)pid;
    long tid = SYSTEM_CALL(gettid, 0);
    self.tid = (uint32_t)MAX(tid, 0);
    if (!self.tid)
        return;
    if (is_sampling() && self.tid != (uint32_t)parent)
        report(REPORT_FORK, self.forked_at, parent, self.tid);
    self.forked_at = 0;
    report_stack();
    report(REPORT_THREAD_POINTER, (uintptr_t)__builtin_thread_pointer(), 0, self.tid);
    if (is_sampling())
        sampling_start_thread();
}

/* The child's heap is the parent's as of now, however late the child gets to say that it exists. */
static void before_fork(void)
{
    announce_thread();
    if (!is_sampling())
        return;
    self.forked_at = monotonic_now();
    report(REPORT_FORKING, self.forked_at, 0, self.tid);
}

static void after_fork_in_parent(void)
{
    self.forked_at = 0;
}

void follow_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, announce_thread);
}
