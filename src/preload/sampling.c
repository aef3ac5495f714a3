/* libc refuses to touch our signal, so its handler and mask are set by direct system calls. */
#include "preload/sampling.h"

#include "preload/maps.h"
#include "preload/report.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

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
    syscall(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}

void sampling_unblock(void)
{
    change_mask(SIG_UNBLOCK, SAMPLE_SIGNAL_BIT);
}

static void stop_timer(void)
{
    if (self.timer)
        syscall(SYS_timer_delete, self.timer - 1);
    self.timer = 0;
}

static void take_sample(const siginfo_t *signal, const ucontext_t *context)
{
    struct draft draft;
    uint64_t period = channel->sample_period * (1 + (uint64_t)signal->si_overrun);
    union detail *detail =
        report_begin(&draft, REPORT_SAMPLE, context_instruction(context), period, self.tid);
    if (detail) {
        context_capture(context, &detail->sample);
        report_finish(&draft);
    }
}

static void pass_on(int number, siginfo_t *signal, ucontext_t *context)
{
    signal_handler *handler = replaced_handler;
    if (handler == (void *)SIG_DFL) {
        syscall(SYS_rt_sigaction, number, &(struct kernel_action){0}, NULL, sizeof(uint64_t));
        syscall(SYS_tgkill, getpid(), gettid(), number);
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
static void install_handler(void)
{
    struct kernel_action action = {0};
    syscall(SYS_rt_sigaction, SAMPLE_SIGNAL, NULL, &action, sizeof action.mask);
    if (action.handler != on_signal)
        replaced_handler = action.handler;
    action = (struct kernel_action){
        on_signal, SA_SIGINFO | SA_RESTART | RESTORER_FLAG | (avoids_signal_stacks ? 0 : SA_ONSTACK),
        return_from_signal, UINT64_MAX};
    syscall(SYS_rt_sigaction, SAMPLE_SIGNAL, &action, NULL, sizeof action.mask);
}

/* A signal frame takes kilobytes, which a coroutine's stack may not have to spare. So a thread gets a signal
 * stack from us whenever it has none of its own. */
static void provide_signal_stack(void)
{
    stack_t stack;
    if (syscall(SYS_sigaltstack, NULL, &stack) != 0 ||
        (self.signal_stack && stack.ss_sp == self.signal_stack))
        return;
    if (!(stack.ss_flags & SS_DISABLE)) {
        /* One that is tiny, or a local array that may go out of scope, does harm only if signals come. */
        if (stack.ss_size < MAX(getauxval(AT_MINSIGSTKSZ), 4096) + HANDLER_STACK_USE ||
            (uintptr_t)stack.ss_sp - self.stack_start < self.stack_size) {
            avoids_signal_stacks = true;
            install_handler();
        }
        return;
    }
    if (!self.signal_stack) {
        long mapping = syscall(SYS_mmap, NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1L, 0L);
        self.signal_stack = mapping == -1 ? NULL : (void *)mapping;
    }
    if (self.signal_stack)
        syscall(SYS_sigaltstack, &(stack_t){.ss_sp = self.signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

static void end_thread(void *unused)
{
    (void)unused;
    KEEP_ERRNO;
    if (self.pid != reporting_pid())
        return;
    stop_timer();
    stack_t stack;
    if (self.signal_stack && syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
        (stack.ss_sp != self.signal_stack ||
         syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0))
        syscall(SYS_munmap, self.signal_stack, SIGNAL_STACK_SIZE);
    self.signal_stack = NULL;
    /* The recorder would take the main thread's exit for the end of the process. */
    if (self.tid != self.pid)
        report(REPORT_EXIT, 0, 0, self.tid);
}

void sampling_start_thread(void)
{
    self.timer = 0;
    /* One of glibc's helpers, which waits for this signal itself. */
    if (change_mask(SIG_BLOCK, 0) & SAMPLE_SIGNAL_BIT)
        return;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, .sigev_value.sival_ptr = &self};
    event._sigev_un._tid = (pid_t)self.tid;
    int timer = 0;
    if (!has_exit_key || pthread_setspecific(exit_key, &self) != 0 ||
        syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) {
        report(REPORT_NO_TIMER, 0, 0, self.tid);
        return;
    }
    self.timer = timer + 1;
    provide_signal_stack();
    /* The first period is of any length, or threads shorter than a whole one would never be sampled. */
    uint64_t period = channel->sample_period, first = monotonic_now() % period + 1;
    struct itimerspec times = {{(time_t)(period / SECOND), (long)(period % SECOND)},
                               {0, (long)(first % SECOND)}};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
}

void sampling_start_process(void)
{
    struct draft draft;
    union detail *detail = report_begin(&draft, REPORT_EXEC, 0, 0, (uint32_t)getpid());
    if (detail) {
        detail->name[0] = '\0';
        syscall(SYS_prctl, PR_GET_NAME, detail->name, 0L, 0L, 0L);
        report_finish(&draft);
    }
    report_first_modules();
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    install_handler();
    sampling_unblock();
}

/* The program sees only its own. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *before)
{
    int result =
        next.sigaltstack ? next.sigaltstack(stack, before) : (int)syscall(SYS_sigaltstack, stack, before);
    if (result != 0)
        return result;
    KEEP_ERRNO;
    if (before && self.signal_stack && before->ss_sp == self.signal_stack)
        *before = (stack_t){.ss_flags = SS_DISABLE};
    if (stack && self.timer)
        provide_signal_stack();
    return 0;
}

/* Its first call installs glibc's handler over ours. */
EXPORT int pthread_cancel(pthread_t thread)
{
    meet_thread();
    int failure = next.pthread_cancel(thread);
    if (is_sampling())
        install_handler();
    return failure;
}
