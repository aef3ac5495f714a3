/* pthread_create and thrd_create. */
#include "preload/next.h"
#include "preload/sampling.h"
#include "preload/start.h"
#include "preload/thread.h"

#include <dlfcn.h>

/* What a new thread is to run, held until it has started. */
struct launch {
    _Atomic bool taken;
    void *(*routine)(void *);
    void *argument;
};

static struct launch launches[1024];

static OUT_OF_LINE void begin_thread(uintptr_t first_frame)
{
    KEEP_ERRNO;
    self.stack.frames_end = first_frame - 1;
    find_thread_stack();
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

/* Before glibc 2.34 the thread that serves timers is started through us. It waits for our signal, blocked. */
static bool is_timer_helper(void *routine)
{
    Dl_info place;
    return is_sampling() && sampling_is_blocked() && dladdr(routine, &place) &&
           starts_with(file_name_of(place.dli_fname), "librt.");
}

/* NULL if the thread is to be started directly. It is then met at its first allocation, without its stack, as
 * are those that libc starts for itself. */
static struct launch *prepare_launch(void *routine, void *argument)
{
    meet_thread();
    if (is_timer_helper(routine))
        return NULL;
    for (size_t i = 0; resting_mode == MODE_TRACKING && i < COUNT_OF(launches); i++) {
        if (!launches[i].taken && !atomic_exchange(&launches[i].taken, true)) {
            launches[i].routine = routine;
            launches[i].argument = argument;
            return &launches[i];
        }
    }
    return NULL;
}

static enum thread_mode begin_creating(void)
{
    enum thread_mode before = self.mode;
    if (before == MODE_TRACKING)
        self.mode = MODE_CREATING;
    return before;
}

static int finish_launch(struct launch *launch, enum thread_mode mode, int failure)
{
    self.mode = mode;
    if (failure)
        launch->taken = false;
    return failure;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument)
{
    struct launch *launch = prepare_launch(routine, argument);
    if (!launch)
        return next.pthread_create(thread, attributes, routine, argument);
    enum thread_mode mode = begin_creating();
    return finish_launch(launch, mode, next.pthread_create(thread, attributes, run_thread, launch));
}

/* The routine's int comes back through run_thread in the same register as a pointer would. */
EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    struct launch *launch = prepare_launch(routine, argument);
    if (!launch)
        return next.thrd_create(thread, routine, argument);
    enum thread_mode mode = begin_creating();
    return finish_launch(launch, mode, next.thrd_create(thread, (void *)run_thread, launch));
}
