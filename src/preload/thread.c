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
void find_main_stack(void)
{
    static bool found;
    if (found || gettid() != getpid())
        return;
    found = true;
    extern void *__libc_stack_end;
    const char *path = (const char *)getauxval(AT_EXECFN);
    uintptr_t top = MAX(path ? (uintptr_t)path + strlen(path) : 0, (uintptr_t)__libc_stack_end);
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    self.stack_size = MIN(limit.rlim_cur, LARGEST_MAIN_STACK);
    self.stack_start = roundup(top, (size_t)getpagesize()) - self.stack_size;
    self.frames_end = (uintptr_t)__libc_stack_end;
}

/* Never call this from malloc, whose caller may be pthread_getattr_np with the thread's lock held. */
static void find_stack(void)
{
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

static void report_stack(void)
{
    if (self.stack_size)
        report(REPORT_THREAD_STACK, self.stack_start, self.stack_size, self.tid);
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
    report_stack();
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

static OUT_OF_LINE void begin_thread(uintptr_t first_frame)
{
    KEEP_ERRNO;
    self.frames_end = first_frame - 1;
    find_stack();
    if (is_sampling())
        sampling_unblock();
    /* A sanitizer's start-up may have come first, and allocated. */
    if (self.mode == MODE_NEW)
        meet_thread();
    else
        report_stack();
}

/* Ends in a jump, so it leaves no frame on the thread's stack. */
static void *run_thread(void *pointer)
{
    struct launch *launch = pointer;
    void *(*routine)(void *) = launch->routine;
    void *argument = launch->argument;
    launch->taken = false;
    begin_thread((uintptr_t)__builtin_dwarf_cfa());
    return routine(argument);
}

/* NULL if the thread is to be started directly. It is then met at its first allocation, without its stack, as
 * are those that libc starts for itself. */
static struct launch *prepare_launch(void *routine, void *argument)
{
    meet_thread();
    for (size_t i = 0; resting_mode == MODE_TRACKING && i < COUNT_OF(launches); i++) {
        if (!launches[i].taken && !atomic_exchange(&launches[i].taken, true)) {
            launches[i].routine = routine;
            launches[i].argument = argument;
            return &launches[i];
        }
    }
    return NULL;
}

static int finish_launch(struct launch *launch, int failure)
{
    if (failure)
        launch->taken = false;
    return failure;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument)
{
    struct launch *launch = prepare_launch(routine, argument);
    return launch ? finish_launch(launch, next.pthread_create(thread, attributes, run_thread, launch))
                  : next.pthread_create(thread, attributes, routine, argument);
}

/* The routine's int comes back through run_thread in the same register as a pointer would. */
EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct launch *launch = prepare_launch(routine, argument);
    return launch ? finish_launch(launch, next.thrd_create(thread, (void *)run_thread, launch))
                  : next.thrd_create(thread, routine, argument);
}
