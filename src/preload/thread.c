/* Threads, with their stacks and thread pointers, and forks. */
#include "preload/report.h"
#include "preload/sampling.h"

#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define LARGEST_MAIN_STACK (UINT64_C(4) << 30)

/* What a new thread is to run, held until it has started. */
struct launch {
    _Atomic bool taken;
    void *(*routine)(void *);
    void *argument;
};

static struct launch launches[1024];

/* pthread_getattr_np would parse /proc/self/maps for this. The program's path is the topmost thing on it. */
static void find_main_stack(void)
{
    extern void *__libc_stack_end;
    const char *path = (const char *)getauxval(AT_EXECFN);
    uintptr_t top = MAX(path ? (uintptr_t)path + strlen(path) : 0, (uintptr_t)__libc_stack_end);
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    self.stack_size = MIN(limit.rlim_cur, LARGEST_MAIN_STACK);
    self.stack_start = roundup(top, (size_t)getpagesize()) - self.stack_size;
}

void find_stack(void)
{
    static bool has_met_main_thread;
    if (!has_met_main_thread && gettid() == getpid()) {
        has_met_main_thread = true;
        find_main_stack();
        return;
    }
    _Alignas(16) char heap[2048];
    enum thread_mode mode = self.mode;
    self.scratch = &(struct scratch){.start = heap, .size = sizeof heap};
    self.mode = MODE_SCRATCH;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start = NULL;
        pthread_attr_getstack(&attributes, &start, &self.stack_size);
        self.stack_start = (uintptr_t)start;
        pthread_attr_destroy(&attributes);
    }
    self.mode = mode;
    self.scratch = NULL;
}

/* The kernel reads the new signal mask before it rejects the operation. */
uintptr_t probe_stack(uintptr_t end, uintptr_t wanted)
{
    KEEP_ERRNO;
    if (wanted - end > 16 * SMALLEST_PAGE)
        return end;
    while (end && end < wanted && syscall(SYS_rt_sigprocmask, -1, end, NULL, 8) != 0 && errno == EINVAL)
        end += SMALLEST_PAGE;
    return end;
}

void announce_thread(void)
{
    if (resting_mode != MODE_TRACKING || self.pid == reporting_pid())
        return;
    KEEP_ERRNO;
    uint64_t pid = reporting_pid();
    uint64_t parent = self.pid ? (uint64_t)self.pid << 32 | self.tid : pid << 32 | pid;
    self.pid = (uint32_t)pid;
    self.tid = (uint32_t)gettid();
    if (is_sampling() && self.tid != (uint32_t)parent)
        report(REPORT_FORK, self.forked_at, parent, self.tid);
    self.forked_at = 0;
    if (self.stack_size)
        report(REPORT_THREAD_STACK, self.stack_start, self.stack_size, self.tid);
    report(REPORT_THREAD_POINTER, (uintptr_t)__builtin_thread_pointer(), 0, self.tid);
    if (is_sampling())
        sampling_start_thread();
}

/* The child's heap is the parent's as of now, however late the child gets to say that it exists. */
static void before_fork(void)
{
    meet_thread();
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

/* Ends in a jump, so it leaves no frame on the thread's stack. */
static void *run_thread(void *pointer)
{
    struct launch *launch = pointer;
    void *(*routine)(void *) = launch->routine;
    void *argument = launch->argument;
    launch->taken = false;
    if (is_sampling())
        sampling_unblock();
    meet_thread();
    return routine(argument);
}

static struct launch *take_launch(void)
{
    for (struct launch *launch = launches; launch < launches + COUNT_OF(launches); launch++)
        if (!launch->taken && !atomic_exchange(&launch->taken, true))
            return launch;
    return NULL;
}

/* A thread that starts in any other way is met at its first allocation. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument)
{
    meet_thread();
    struct launch *launch = resting_mode == MODE_TRACKING ? take_launch() : NULL;
    if (!launch)
        return next.pthread_create(thread, attributes, routine, argument);
    launch->routine = routine;
    launch->argument = argument;
    int failure = next.pthread_create(thread, attributes, run_thread, launch);
    if (failure)
        launch->taken = false;
    return failure;
}
