/* libc refuses to touch our signal, so its handler and mask are set by direct system calls. */
#include "preload/sampling.h"

#include "preload/kernel.h"
#include "preload/maps.h"
#include "preload/report.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

/* Ample, because a handler of the program's that asks for a signal stack, and has none, runs here too. */
#define SIGNAL_STACK_SIZE ((size_t)256 << 10)
#define HANDLER_STACK_USE 2048

typedef void signal_handler(int, siginfo_t *, void *);

struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static signal_handler *_Atomic replaced_handler;
static _Atomic bool avoids_signal_stacks;
static pthread_key_t exit_key;
static bool has_exit_key;
static _Atomic bool stopped;
/* Each is 1 more than the kernel's id, or 0. */
static _Atomic int timers[1 << 15];
static _Atomic size_t timers_used;

#ifdef __x86_64__
/* Unwinders know a signal frame by exactly these instructions, with no frame description before them. */
void return_from_signal(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n nop\n return_from_signal: movq $15, %rax\n syscall\n .popsection");
#define RESTORER_FLAG 0x04000000
#else
#define return_from_signal NULL
#define RESTORER_FLAG 0
#endif

static uint64_t change_mask(int how, uint64_t signals)
{
    uint64_t before = 0;
    SYSTEM_CALL(rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}

void sampling_unblock(void)
{
    change_mask(SIG_UNBLOCK, SAMPLE_SIGNAL_BIT);
}

bool sampling_is_blocked(void)
{
    return change_mask(SIG_BLOCK, 0) & SAMPLE_SIGNAL_BIT;
}

static void delete_timer(_Atomic int *place)
{
    int timer = atomic_exchange(place, 0);
    if (timer)
        SYSTEM_CALL(timer_delete, timer - 1);
}

static void stop_timer(void)
{
    if (self.timer)
        delete_timer(self.timer);
    self.timer = NULL;
}

void sampling_stop(void)
{
    stopped = true;
    for (size_t i = 0; i < MIN(timers_used, COUNT_OF(timers)); i++)
        delete_timer(&timers[i]);
}

static bool keep_timer(int timer)
{
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        int none = 0;
        if (i >= timers_used)
            timers_used++;
        if (!timers[i] && atomic_compare_exchange_strong(&timers[i], &none, timer + 1)) {
            self.timer = &timers[i];
            return true;
        }
    }
    SYSTEM_CALL(timer_delete, timer);
    return false;
}

static void take_sample(const siginfo_t *signal, const ucontext_t *context)
{
    uint64_t period = channel->sample_period * (1 + (uint64_t)signal->si_overrun);
    struct draft draft = report_begin(REPORT_SAMPLE, context_instruction(context), period, self.tid);
    if (draft.slot)
        context_capture(context, &report_detail(&draft)->sample);
    report_finish(&draft, true);
}

static void pass_on(int number, siginfo_t *signal, ucontext_t *context)
{
    signal_handler *handler = replaced_handler;
    if (handler == (void *)SIG_DFL) {
        SYSTEM_CALL(rt_sigaction, number, &(struct kernel_action){0}, NULL, sizeof(uint64_t));
        SYSTEM_CALL(tgkill, SYSTEM_CALL(getpid, 0), SYSTEM_CALL(gettid, 0), number);
    } else if (handler != (void *)SIG_IGN) {
        /* A cancelled thread does not return here to have its mask restored. */
        change_mask(SIG_SETMASK, context->uc_sigmask.__val[0] | SAMPLE_SIGNAL_BIT);
        handler(number, signal, context);
    }
}

static void on_signal(int number, siginfo_t *signal, void *context)
{
    KEEP_ERRNO;
    if (signal->si_code != SI_TIMER || signal->si_value.sival_ptr != &self) {
        pass_on(number, signal, context);
        return;
    }
    context_keep_interruption(context);
    if (!is_sampling())
        stop_timer();
    else if (!channel->paused)
        take_sample(signal, context);
}

/* Everything is blocked meanwhile, so that the program's handlers see the program's registers and stack. */
void sampling_install_handler(void)
{
    struct kernel_action action = {0};
    SYSTEM_CALL(rt_sigaction, SAMPLE_SIGNAL, NULL, &action, sizeof action.mask);
    if (action.handler != on_signal)
        replaced_handler = action.handler;
    action = (struct kernel_action){
        on_signal, SA_SIGINFO | SA_RESTART | RESTORER_FLAG | (avoids_signal_stacks ? 0 : SA_ONSTACK),
        return_from_signal, UINT64_MAX};
    SYSTEM_CALL(rt_sigaction, SAMPLE_SIGNAL, &action, NULL, sizeof action.mask);
}

void sampling_provide_stack(void)
{
    stack_t stack = {0};
    if (SYSTEM_CALL(sigaltstack, NULL, &stack) != 0 ||
        (self.signal_stack && stack.ss_sp == self.signal_stack))
        return;
    if (!(stack.ss_flags & SS_DISABLE)) {
        /* One that is tiny, or a local array that may go out of scope, does harm only if signals come. */
        if (stack.ss_size < MAX(getauxval(AT_MINSIGSTKSZ), 4096) + HANDLER_STACK_USE ||
            (uintptr_t)stack.ss_sp - self.stack.start < self.stack.size) {
            avoids_signal_stacks = true;
            sampling_install_handler();
        }
        return;
    }
    if (!self.signal_stack) {
        long mapping = SYSTEM_CALL(mmap, NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1L, 0L);
        self.signal_stack = mapping < 0 ? NULL : (void *)mapping;
    }
    if (self.signal_stack)
        SYSTEM_CALL(sigaltstack, (&(stack_t){.ss_sp = self.signal_stack, .ss_size = SIGNAL_STACK_SIZE}),
                    NULL);
}

static void end_thread(void *unused)
{
    (void)unused;
    KEEP_ERRNO;
    if (self.pid != reporting_pid())
        return;
    stop_timer();
    stack_t stack = {0};
    if (self.signal_stack && SYSTEM_CALL(sigaltstack, NULL, &stack) == 0 &&
        (stack.ss_sp != self.signal_stack ||
         SYSTEM_CALL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        SYSTEM_CALL(munmap, self.signal_stack, SIGNAL_STACK_SIZE);
    self.signal_stack = NULL;
    /* The recorder would take the main thread's exit for the end of the process. */
    if (self.tid != self.pid)
        report(REPORT_EXIT, 0, 0, self.tid);
}

void sampling_start_thread(void)
{
    self.timer = NULL;
    /* The child of a fork has none of its parent's timers. */
    while (self.tid == self.pid && timers_used)
        timers[--timers_used % COUNT_OF(timers)] = 0;
    /* A thread that blocks the signal is one of glibc's helpers, which waits for it itself. */
    if (stopped || sampling_is_blocked())
        return;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, .sigev_value.sival_ptr = &self};
    event._sigev_un._tid = (pid_t)self.tid;
    int timer = 0;
    if (!has_exit_key || pthread_setspecific(exit_key, &self) != 0 ||
        SYSTEM_CALL(timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0 || !keep_timer(timer)) {
        report(REPORT_NO_TIMER, 0, 0, self.tid);
        return;
    }
    sampling_provide_stack();
    /* The first period is of any length, or threads shorter than a whole one would never be sampled. */
    uint64_t period = channel->sample_period, first = monotonic_now() % period + 1;
    struct itimerspec times = {{(time_t)(period / SECOND), (long)(period % SECOND)},
                               {0, (long)(first % SECOND)}};
    SYSTEM_CALL(timer_settime, timer, 0, &times, NULL);
}

void sampling_start_process(void)
{
    struct draft draft = report_begin(REPORT_EXEC, 0, 0, reporting_pid());
    union detail *detail = report_detail(&draft);
    if (detail) {
        detail->name[0] = '\0';
        SYSTEM_CALL(prctl, PR_GET_NAME, detail->name);
    }
    report_finish(&draft, true);
    report_new_modules();
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    sampling_install_handler();
    sampling_unblock();
}
